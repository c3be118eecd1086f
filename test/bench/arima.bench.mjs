// The deployed arima node against R's auto.arima. SEED chooses other series.
import { execFileSync } from 'node:child_process';
import { print, withLoopDelay } from '#support/bench';
import { mean } from '#support/experiments';
import { startNodeRed } from '#support/node-red';
import { findProgram } from '#tools/find-program';
import { requirePrograms } from '../../.tools/programs.mjs';

requirePrograms(['Rscript']);
const cases = JSON.parse(
  execFileSync(findProgram('Rscript'), ['test/bench/arima.R', process.env.SEED ?? '7'], { maxBuffer: 1e8 }),
);

/** Inside Node-RED: sends each batch of messages, and waits for their answers before the next. */
async function run(RED, batches) {
  const [arima, sink] = ['arima', 'sink'].map(RED.nodes.getNode);
  const results = [];
  for (const batch of batches) {
    const began = performance.now();
    let waiting = batch.length;
    const { forecast } = await new Promise((resolve) => {
      sink.receive = (msg) => --waiting || resolve(msg);
      for (const msg of batch) arima.receive(msg);
    });
    results.push({ ms: performance.now() - began, values: forecast?.values });
  }
  return results;
}

const red = await startNodeRed();
try {
  await red.deploy([
    { id: 'arima', type: 'headroom-arima', wires: [['sink']] },
    { id: 'sink', type: 'change', rules: [], wires: [[]] },
  ]);
  const arrays = (some) => some.map(({ series }) => [{ payload: series }]);
  await red.evaluate(run, arrays(cases.map(({ series }) => ({ series: series.toReversed() }))));
  const rows = {};
  for (const length of new Set(cases.map(({ series }) => series.length))) {
    const some = cases.filter(({ series }) => series.length === length);
    const ours = await red.evaluate(run, arrays(some));
    const near = some.filter(({ values }, at) =>
      values.every((value, step) => Math.abs(value - ours[at].values[step]) <= 0.1),
    );
    const [R, Headroom] = [some, ours].map((results) => mean(results.map(({ ms }) => ms)));
    rows[`${length} points`] = { R, Headroom, ratio: R / Headroom, 'within 0.1': `${near.length} of ${some.length}` };
  }
  print('Automatic fit and a forecast of 15 steps, mean ms', rows);

  const long = cases.filter(({ series }) => series.length === 1000);
  const round = (step) =>
    Array.from({ length: 100 }, (_, topic) => ({ topic, payload: long[topic % long.length].series[step] }));
  const rounds = Array.from({ length: 100 }, (_, step) => round(step));
  await red.evaluate((RED, rounds) => void (globalThis.rounds = rounds), rounds);
  const { result, p99, max } = await withLoopDelay(red, () =>
    red.evaluate(`(RED) => (${run})(RED, globalThis.rounds)`),
  );
  print('100 topics at once, 100 samples each, ms', {
    'a round': { mean: mean(result.map(({ ms }) => ms)) },
    'event loop held': { p99, max },
  });
} finally {
  await red.stop();
}
