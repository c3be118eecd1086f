// npm run reproduce: runs the two papers' example flows in a headless Node-RED and prints their tables.
import { startHeadless } from './headless.mjs';
import { prepare } from './project.mjs';
import { rankCorrelation } from './rank-correlation.mjs';
import { example } from './user-folder.mjs';

/** Prints these columns of the rows, each with the paper's value beside it where the paper has one. */
function print(title, rows, columns) {
  const shown = columns.flatMap((column) => [column, `paper ${column}`]).filter((column) => column in rows[0]);
  const width = Math.max(...rows.map((row) => row.run.length));
  const line = (run, cell) =>
    run.padEnd(width) + shown.map((column) => cell(column).padStart(Math.max(9, column.length + 2))).join('');
  console.log(`\n${title}\n${line('', (column) => column)}`);
  for (const row of rows) console.log(line(row.run, (column) => row[column]?.toFixed(0) ?? ''));
}

prepare();
const red = await startHeadless();
async function run(name, runs) {
  const began = performance.now();
  const tables = await red.runExperiment(example(name), runs);
  console.log(`\n━━ ${name}: ${runs} runs in ${((performance.now() - began) / 1000).toFixed(1)} s`);
  return tables;
}
try {
  const [tableII] = await run('Lab/Proliot Table II', 6);
  print('Saturation in s, response in ms, lost requests, energy in instance-seconds', tableII, [
    'saturation',
    'response',
    'lost',
    'energy',
  ]);

  const [varying, fixed] = await run('Lab/Prefetch Table 4.1', 21);
  const ranked = (rows) => rows.toSorted((a, b) => a.rmse - b.rmse);
  print('Varying setpoint, in messages/s', ranked(varying), ['rmse']);
  console.log(`Rank correlation with the thesis: ${rankCorrelation(varying, 'rmse', 'paper rmse').toFixed(2)}`);
  print('Fixed setpoint, in messages/s', ranked(fixed), ['rmse', 'deviation']);
} finally {
  await red.stop();
}
