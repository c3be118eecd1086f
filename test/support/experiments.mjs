// Runs the example flows that reproduce the papers.
import { tap } from './node-red.mjs';
import { until } from './wait.mjs';

/** Deploys a flow, presses its Start button, and returns each score node's rows once there are `runs` of them. */
export async function runExperiment(red, flow, runs, seconds = 120) {
  const scores = flow.filter((node) => node.type === 'headroom-score');
  for (const { id } of scores) tap(flow, id, `rows-${id}`);
  await red.deploy(flow);
  await red.send(flow.find((node) => node.type === 'inject' && node.name === 'Start').id);
  const tables = () => scores.map(({ id }) => red.received(`rows-${id}`).at(-1)?.payload ?? []);
  const ended = () => red.errors().length || tables().every((rows) => rows.length === runs);
  await until(ended, () => `${runs} runs, got ${tables()[0].length}`, seconds);
  if (red.errors().length) throw new Error(red.errors().join('\n'));
  return tables();
}

/** Spearman's rank correlation of two columns without ties. */
export function rankCorrelation(rows, first, second) {
  const rank = (row, column) => rows.filter((other) => other[column] < row[column]).length;
  const squares = rows.reduce((sum, row) => sum + (rank(row, first) - rank(row, second)) ** 2, 0);
  return 1 - (6 * squares) / (rows.length ** 3 - rows.length);
}
