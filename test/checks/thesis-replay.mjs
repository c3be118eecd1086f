// Replays the thesis's recorded runs through the deployed controller nodes, and compares every prefetch.
//   node test/checks/thesis-replay.mjs <folder of <controller>[.<tuning>].csv files>
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { startNodeRed } from '#support/node-red';
import { thesisControllers } from '#support/thesis-controllers';

const folder = process.argv[2];
if (!folder) throw new Error('Usage: node test/checks/thesis-replay.mjs <folder of recorded runs>');

function readRun(name) {
  const [, ...lines] = readFileSync(join(folder, `${name}.csv`), 'utf8')
    .trim()
    .split('\n');
  return lines.map((line) => line.split(',').map(Number));
}

const controllers = Object.entries(thesisControllers());
const red = await startNodeRed();
try {
  await red.deploy(controllers.map(([, node], index) => ({ ...node, id: `run${index}`, wires: [[`out${index}`]] })));
  const table = {};
  for (const [index, [name]] of controllers.entries()) {
    const rows = readRun(name);
    const samples = rows
      .slice(0, -1)
      .map(([prefetch, payload, setpoint]) => ({ payload, setpoint, consumer: { prefetch } }));
    await red.send(`run${index}`, ...samples);
    const outputs = await red.take(`out${index}`, samples.length);
    const matched = outputs.filter(({ payload }, step) => payload === rows[step + 1][0]).length;
    table[name] = { steps: samples.length, matched };
    if (matched < samples.length) process.exitCode = 1;
  }
  console.table(table);
} finally {
  await red.stop();
}
