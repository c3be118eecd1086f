// What the pack adds to Node-RED's start, and what each node takes over a message in a deployed flow.
import { execFileSync } from 'node:child_process';
import { inTurns, median, print, withLoopDelay } from '#support/bench';
import { startNodeRed } from '#support/node-red';
import { declarations } from '#support/pack';

/** In a process of its own, as Node-RED's loader does it. */
const load = `
  const before = [performance.now(), process.memoryUsage.rss()];
  fs.readFileSync('dist/nodes/headroom.html', 'utf8');
  const nothing = () => {};
  const inert = new Proxy({}, { get: () => nothing });
  require('./dist/nodes/headroom.js')(new Proxy({}, { get: () => inert }));
  JSON.stringify([performance.now() - before[0], (process.memoryUsage.rss() - before[1]) / 2 ** 20])`;
const loads = Array.from({ length: 7 }, () => JSON.parse(execFileSync(process.execPath, ['-p', load])));
print('Loading the pack', {
  unused: { ms: median(loads.map(([ms]) => ms)), MB: median(loads.map(([, size]) => size)) },
});

/** Inside Node-RED: sends `count` messages, each when the last is complete. */
async function run(RED, { count, make }) {
  const [node, done] = ['node', 'done'].map(RED.nodes.getNode);
  const message = new Function('step', `return ${make}`);
  const began = performance.now();
  for (let step = 0; step < count; step++) {
    await new Promise((resolve) => {
      done.receive = () => setImmediate(resolve);
      node.receive(message(step));
    });
  }
  return (1000 * (performance.now() - began)) / count;
}

const sample = (rest = '') => `({ payload: 50 + 20 * Math.sin(step * step), timestamp: 1e12 + step * 1e4, ${rest} })`;
const fleet = sample('fleet: { ready: 5, booting: 0, min: 1, max: 50 }');
const service = sample(
  'fleet: { ready: 5, booting: 0, min: 0, max: 50, requests: { offered: 40 + (step % 7), served: 40 + (step % 7), latency: 100, concurrency: 4 } }',
);
const workers = sample(
  'fleet: { ready: 5, booting: 0, min: 0, max: 50, queue: { backlog: step % 50, inProgress: 5, arrived: 5, finished: 5 } }',
);
const csv = (rows) =>
  `({ payload: (globalThis.csv${rows} ??= Buffer.from(Array.from({ length: ${rows} }, (_, row) => new Date(1e12 + row * 1e3).toJSON() + ',50').join('\\n'))) })`;
const consumer = sample('consumer: { prefetch: 3, inFlight: 2, latency: 5 }');
const controllers = declarations
  .filter(({ settings }) => settings.setpoint)
  .map(({ type }) => type.replace('headroom-', ''));
const cases = [
  ['core change node', 'change', sample(), 20_000, { rules: [] }],
  ...controllers.map((name) => [name, `headroom-${name}`, consumer, 20_000, { setpoint: 50, kp: 0.01 }]),
  ['tuner, passing on', 'headroom-tuner', consumer],
  ['schedule', 'headroom-schedule', consumer],
  ['aging', 'headroom-aging', sample()],
  ['aging, 10,000 topics', 'headroom-aging', sample('topic: step % 10000'), 40_000],
  ['arima, 60 points', 'headroom-arima', sample(), 500, { history: 60 }],
  [
    'arima, an array of 100,000',
    'headroom-arima',
    '({ payload: (globalThis.long ??= Array.from({ length: 1e5 }, (_, t) => Math.sin(t * t))) })',
    3,
  ],
  ['decider', 'headroom-decider', fleet, 20_000, { policy: 'kubernetes' }],
  ['planner', 'headroom-planner', fleet],
  ['planner, a service', 'headroom-planner', service],
  ['planner, a queue', 'headroom-planner', workers],
  ['forecast, 200 samples', 'headroom-forecast', sample(), 200],
  ['forecast, 20,000 samples', 'headroom-forecast', sample()],
  ['load, a CSV of 10,000 rows', 'headroom-load', csv(10_000), 2, { profile: 'trace', speed: 10_000 }],
  ['load, a CSV of 500,000 rows', 'headroom-load', csv(500_000), 1, { profile: 'trace', speed: 500_000 }],
  ['allocator, 1 to 10', 'headroom-allocator', '({ payload: 1 + (step % 10) })'],
  ['score', 'headroom-score', fleet],
  ['chart', 'headroom-chart', fleet],
  [
    'load, 100,000 steps',
    'headroom-load',
    '({ payload: (globalThis.trace ??= Array(1e5).fill(50)) })',
    2,
    { profile: 'trace', step: 1 },
  ],
];

const red = await startNodeRed();
try {
  const rows = {};
  for (const [name, type, make, count = 20_000, settings] of cases) {
    await red.deploy([]);
    await red.deploy([
      { id: 'model', type: 'headroom-fleet', provider: 'simulated', pace: 'lockstep' },
      { id: 'node', type, fleet: 'model', ...settings, wires: [[], []] },
      { id: 'done', type: 'complete', scope: ['node'], wires: [[]] },
    ]);
    // A large input is made once, before the clock starts.
    await red.evaluate((RED, make) => void new Function('step', `return ${make}`)(0), make);
    const { result, max } = await withLoopDelay(red, () => red.evaluate(run, { count, make }));
    rows[name] = { 'µs a message': result, 'event loop held, ms': max };
  }
  print('In a deployed flow', rows);

  const scrapes = {};
  for (const count of [10, 1000]) {
    const pid = (_, index) => ({ id: `pid-${index}`, type: 'headroom-pid', setpoint: 50, wires: [[]] });
    await red.deploy([{ id: 'metrics', type: 'headroom-metrics', wires: [] }, ...Array.from({ length: count }, pid)]);
    const scrape = async () => {
      const began = performance.now();
      await (await fetch(`${red.url}/headroom/metrics`)).text();
      return performance.now() - began;
    };
    scrapes[`${count} controllers`] = { ms: (await inTurns({ scrape }, 9)).scrape };
  }
  print('A scrape of the metrics', scrapes);
} finally {
  await red.stop();
}
