// Runs the example flows.
import { example, tap } from './node-red.mjs';
import { until } from './wait.mjs';

export { rankCorrelation } from '#tools/rank-correlation';

const kindOf = (node) => node.type.replace('headroom-', '');

/** An example, with these settings changed in the nodes of each kind. */
export const changed = (name, changes) => example(name).map((node) => ({ ...node, ...changes[kindOf(node)] }));

/** The id of the first node of this kind, or with this name. */
export const idOf = (flow, kind) => flow.find((node) => node.wires && (kindOf(node) === kind || node.name === kind)).id;

export const press = (red, flow, button = 'Start') => red.send(idOf(flow, button));

export const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;

/** Deploys a flow, presses its Start button, and returns each score node's rows once there are `runs` of them. */
export async function runExperiment(red, flow, runs, seconds = 120) {
  const scores = flow.filter((node) => node.type === 'headroom-score');
  for (const { id } of scores) tap(flow, id, `rows-${id}`);
  await red.deploy(flow);
  await press(red, flow);
  const tables = () => scores.map(({ id }) => red.received(`rows-${id}`).at(-1)?.payload ?? []);
  const ended = () => red.errors().length || tables().every((rows) => rows.length === runs);
  await until(ended, () => `${runs} runs, got ${tables()[0].length}`, seconds);
  if (red.errors().length) throw new Error(red.errors().join('\n'));
  return tables();
}
