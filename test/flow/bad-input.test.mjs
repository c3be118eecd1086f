// Every node that has an input, given what it should never be given.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { after, before, test } from 'node:test';
import { startNodeRed } from '#support/node-red';
import { declarations } from '#support/pack';
import { until } from '#support/wait';

/** A request node takes no simulated broker. This one hangs up, so every request ends at its timeout. */
const deadBroker = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
await once(deadBroker, 'listening');

let red;
before(async () => (red = await startNodeRed()));
after(() => {
  deadBroker.close();
  return red?.stop();
});

/** A monitor takes any message as its cue, and a publisher any payload as its body. */
const TAKE_ANYTHING = ['headroom-cpu-monitor', 'headroom-queue-monitor', 'headroom-publisher'];
/** Each numeric field of an object is a series. */
const TAKE_FIELDS = ['headroom-chart', 'headroom-alarm', 'headroom-forecast', 'headroom-arima', 'headroom-aging'];
const PAYLOADS = [null, '', NaN, Infinity, 'word', 'x'.repeat(1e6), true, { a: 1 }, -1e300];
const PROPERTIES = [
  'timestamp',
  'topic',
  'run',
  'setpoint',
  'gains',
  'fleet',
  'consumer',
  'control',
  'decision',
  'forecast',
  'smoothed',
  'history',
  'amqp',
  'rateLimit',
  'provider',
  'parts',
  'target',
  'actual',
  'acknowledge',
  'shelve',
];

const configs = [
  { id: 'model', type: 'headroom-fleet', provider: 'simulated' },
  { id: 'cloud', type: 'headroom-fleet', provider: 'flow', autoStart: false },
  { id: 'broker', type: 'headroom-broker', mode: 'simulated' },
  { id: 'dead', type: 'headroom-broker', url: `amqp://127.0.0.1:${deadBroker.address().port}` },
];

const OWN_SETTINGS = {
  'headroom-provider': { fleet: 'cloud' },
  'headroom-proxy': { fleet: 'cloud', port: 0 },
  'headroom-request': { broker: 'dead', routingKey: 'rpc', timeout: 0.2 },
};

for (const { type, outputs } of declarations.filter(({ input }) => input)) {
  test(`${type} answers bad input through Catch, and outlives a flood`, async () => {
    const node = {
      id: 'node',
      type,
      fleet: 'model',
      broker: 'broker',
      setpoint: 100,
      kp: 0.01,
      policy: 'eliot',
      wires: outputs.map(() => []),
      ...OWN_SETTINGS[type],
    };
    const done = { id: 'done', type: 'complete', scope: ['node'], wires: [['completed']] };
    await red.deploy([...configs, node, done]);
    assert.doesNotMatch(red.log, /\[error\]/);
    const settled = (count) => until(() => red.received('catch').length + red.received('completed').length >= count);

    await red.send('node', ...PAYLOADS.map((payload) => ({ payload })));
    await settled(PAYLOADS.length);
    // A chart draws null as a gap, and true as 1.
    const refused = PAYLOADS.length - 2 * Number(type === 'headroom-chart') - Number(TAKE_FIELDS.includes(type));
    assert.equal(red.errors().length, TAKE_ANYTHING.includes(type) ? 0 : refused);

    const odd = PROPERTIES.flatMap((name) =>
      [...PAYLOADS, [[]], { ready: 'x', requests: 1 }].map((value) => ({ payload: 5, [name]: value })),
    );
    await red.send('node', ...odd);
    await settled(PAYLOADS.length + odd.length);
    assert.deepEqual(
      red.errors().filter((text) => text.length > 300 || /TypeError|RangeError|undefined/.test(text)),
      [],
    );

    await red.deploy([...configs, node, { id: 'count', type: 'catch', scope: ['node'], wires: [[]] }]);
    const flood = (RED, id) => {
      for (let count = 0; count < 5000; count++)
        RED.nodes.getNode(id).receive({ payload: count % 97, topic: `t${count % 50}` });
    };
    await red.evaluate(flood, 'node');
    assert.equal(await red.evaluate(() => new Promise((resolve) => setTimeout(resolve, 50, 'alive'))), 'alive');
    // The errors that the flood has yet to cause must not reach the next test.
    await red.deploy([]);
  });
}

test('a bad setting stops its own node only, and shows in its status and in the log', async () => {
  await red.deploy([
    { id: 'bad', type: 'headroom-hpa', min: 5, max: 2, wires: [[]] },
    { id: 'good', type: 'headroom-hpa', setpoint: '20', wires: [['out']] },
  ]);
  await red.status('bad', /Max output must be at least Min output/);
  await red.send('good', { payload: '10' });
  assert.equal((await red.next('out')).payload, 2);
  await red.logged(/Max output must be at least/);
});

test('the likely wiring mistakes each say what to do', async () => {
  await red.deploy([
    { id: 'decider', type: 'headroom-decider', wires: [[]] },
    { id: 'pid', type: 'headroom-pid', setpoint: 1, wires: [[]] },
  ]);
  await red.send('decider', { payload: 50 });
  await red.status('decider', /wire an arima and an aging node/);
  await red.status('pid', /no gains: enter Kp/);
  await red.send('pid', { payload: 5, amqp: { token: 1 } });
  await red.status('pid', /wire the consumer's second output/);
});
