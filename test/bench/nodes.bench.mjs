// What the pack adds to Node-RED's start, and what each node takes over a message in a deployed flow.
// PARTS=start,messages,sizes,history,metrics chooses among the tables.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { footprint, inTurns, median, print, withLoopDelay } from '#support/bench';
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

function start() {
  const loads = Array.from({ length: 7 }, () => JSON.parse(execFileSync(process.execPath, ['-p', load])));
  print('Loading the pack', {
    unused: { ms: median(loads.map(([ms]) => ms)), MB: median(loads.map(([, size]) => size)) },
  });
}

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

async function messages() {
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
}

/** Inside Node-RED: sends `rate` messages a second to the topics in turn, and gives the CPU time of the whole process. */
async function play(RED, { topics, rate, count, make }) {
  const node = RED.nodes.getNode('first');
  const message = new Function('topic', 'step', `return ${make}`);
  let finished = 0;
  RED.nodes.getNode('done').receive = () => finished++;
  const [began, cpu] = [performance.now(), process.cpuUsage()];
  for (let sent = 0; finished < count; await new Promise((resolve) => setTimeout(resolve, 10))) {
    for (const due = Math.min(count, (rate * (performance.now() - began)) / 1000); sent < due; sent++) {
      node.receive({ topic: `room/${sent % topics}`, ...message(sent % topics, Math.floor(sent / topics)) });
    }
  }
  const { user, system } = process.cpuUsage(cpu);
  return {
    'CPU, µs a message': (user + system) / count,
    '% of a core': (user + system) / 10 / (performance.now() - began),
  };
}

const reading = '({ payload: 20 + Math.random() })';
const heater = { type: 'headroom-pid', setpoint: 21, kp: 20, ki: 0.1, timeBase: 'seconds', min: 0, max: 100 };
const flows = {
  'core change node': [[{ type: 'change', rules: [] }], reading],
  pid: [[heater], reading],
  'pid, with sensors that time out': [[{ ...heater, sensorTimeout: 0.5 }], reading],
  'relay, with a cycle of 1 s': [[{ type: 'headroom-relay', cycle: 1 }], '({ payload: 10 + (topic % 80) })'],
  alarm: [[{ type: 'headroom-alarm', high: 30 }], reading],
  'alarm, all raised and a tenth changing': [
    [{ type: 'headroom-alarm', high: 30, delay: 0, deadband: 0 }],
    '({ payload: topic % 10 || step % 2 ? 40 : 20 })',
  ],
  'forecast → alarm': [[{ type: 'headroom-forecast' }, { type: 'headroom-alarm', high: 30 }], reading],
};
const SIZES = {
  usual: { topics: 100, rate: 100 },
  '10 × topics': { topics: 1000, rate: 1000 },
  '10 × rate': { topics: 100, rate: 1000 },
};

function chainOf(nodes) {
  const ids = ['first', 'second'].slice(0, nodes.length);
  return [
    ...nodes.map((node, at) => ({ id: ids[at], ...node, wires: [ids.slice(at + 1), []] })),
    { id: 'done', type: 'complete', scope: ids.slice(-1), wires: [[]] },
    // Faults are expected, and sending each one to this process would be measured too.
    { id: 'faults', type: 'catch', uncaught: false, wires: [[]] },
  ]
    .map((node) => ({ ...node, z: 'tab', x: 100, y: 100 }))
    .concat({ id: 'tab', type: 'tab' });
}

async function sizes() {
  const rows = {};
  for (const [name, [nodes, make]] of Object.entries(flows)) {
    if (!name.includes(process.env.FLOW ?? '')) continue;
    for (const [size, { topics, rate }] of Object.entries(SIZES)) {
      await red.deploy([]);
      await red.deploy(chainOf(nodes), { bare: true });
      await red.evaluate(play, { topics, rate: 5000, count: 3000, make });
      const { result, max } = await withLoopDelay(red, () =>
        red.evaluate(play, { topics, rate, count: 2 * rate, make }),
      );
      const { heap, rss } = await footprint(red);
      const deploy = await withLoopDelay(red, async () => {
        await red.deploy(chainOf(nodes), { bare: true });
        await red.evaluate(play, { topics, rate, count: 1, make });
      });
      rows[`${name}: ${size}`] = {
        ...result,
        'held, ms': max,
        'in a deploy, ms': deploy.max,
        'heap, MB': heap,
        'resident, MB': rss,
      };
    }
  }
  print('Many topics. The usual size is 100 topics with a sample a second each', rows);
}

/** Inside Node-RED: makes the rows of a history. */
function makeHistory(RED, { length, row }) {
  globalThis.history = Array.from({ length }, new Function('_', 'at', `return ${row}`));
}

/** Inside Node-RED: sends the history, and then an array. The array's forecast shows that the history has been taken. */
function sendHistory(RED) {
  const [node, sink] = ['node', 'sink'].map(RED.nodes.getNode);
  return new Promise((resolve) => {
    sink.receive = () => resolve();
    node.receive({ history: globalThis.history });
    node.receive({ payload: [0] });
  });
}

async function history() {
  const shapes = {
    numbers: ['Math.sin(at)', 1],
    'Unix times': ['({ timestamp: 1.7e12 + 6e4 * at, value: Math.sin(at) })', 1],
    'ISO dates, newest first': ['({ timestamp: new Date(1.7e12 - 6e4 * at).toJSON(), value: Math.sin(at) })', 1],
    'rows of five fields': ['({ timestamp: new Date(1.7e12 + 6e4 * at).toJSON(), a: at, b: 2, c: 3, d: 4, e: 5 })', 5],
  };
  const rows = {};
  // A Complete node would get a copy of the history, and Node-RED takes longer to make it than the node takes to read it.
  await red.deploy([{ id: 'node', type: 'headroom-forecast', wires: [['sink']] }]);
  await red.status('node');
  for (const [name, [row, fields]] of Object.entries(shapes)) {
    rows[name] = {};
    for (const values of [10_000, 100_000]) {
      await red.evaluate(makeHistory, { length: values / fields, row });
      await footprint(red);
      const { max } = await withLoopDelay(red, () => red.evaluate(sendHistory));
      assert.deepEqual(red.errors(), []);
      rows[name][`${values} values`] = max;
    }
  }
  print('msg.history sent to forecast: event loop held, ms', rows);
}

async function metrics() {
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
}

const red = await startNodeRed();
try {
  const parts = { start, messages, sizes, history, metrics };
  for (const name of process.env.PARTS?.split(',') ?? Object.keys(parts)) await parts[name]();
} finally {
  await red.stop();
}
