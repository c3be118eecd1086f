// What the pack adds to Node-RED's start, and what each node takes over a message in a deployed flow.
import { execFileSync } from 'node:child_process';
import { median, print, withLoopDelay } from '#support/bench';
import { startNodeRed } from '#support/node-red';
import { declarations } from '#support/pack';

/** In a process of its own, as Node-RED's loader does it. */
const load = `
  const before = [performance.now(), process.memoryUsage.rss()];
  fs.readFileSync('dist/nodes/headroom.html', 'utf8');
  const nothing = () => {};
  require('./dist/nodes/headroom.js')({ nodes: { registerType: nothing }, events: { on: nothing }, auth: { needsPermission: nothing }, httpAdmin: { get: nothing, delete: nothing } });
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
    const { result, max } = await withLoopDelay(red, () => red.evaluate(run, { count, make }));
    rows[name] = { 'µs a message': result, 'event loop held, ms': max };
  }
  print('In a deployed flow', rows);
} finally {
  await red.stop();
}
