// What docs/operating.md says of subflows, and of flows with many tabs.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { startNodeRed } from '#support/node-red';
import { until } from '#support/wait';

let red;
before(async () => (red = await startNodeRed()));
after(() => red?.stop());

const inside = (z, nodes) => nodes.map((node) => ({ z, x: 100, y: 100, ...node }));
const get = (path) => fetch(`${red.url}/headroom/${path}`);
const variables = (values) => Object.entries(values).map(([name, value]) => ({ name, value, type: 'str' }));

/** A subflow that puts each message through the queue QUEUE on the broker BROKER. */
const queueSubflow = [
  {
    id: 'sub',
    type: 'subflow',
    name: 'Buffer',
    in: [{ wires: [{ id: 'publisher' }] }],
    out: [{ wires: [{ id: 'consumer', port: 0 }] }],
    env: [{ name: 'BROKER', type: 'headroom-broker', value: '', ui: { type: 'conf-types' } }],
  },
  ...inside('sub', [
    { id: 'publisher', type: 'headroom-publisher', broker: '${BROKER}', routingKey: '${QUEUE}', wires: [[]] },
    { id: 'consumer', type: 'headroom-consumer', broker: '${BROKER}', queue: '${QUEUE}', wires: [['ack'], []] },
    { id: 'ack', type: 'headroom-ack', wires: [] },
  ]),
  { id: 'disk', type: 'headroom-broker', mode: 'local' },
];
const buffer = (id, more) => ({
  id,
  type: 'subflow:sub',
  env: [...variables({ QUEUE: id }), { name: 'BROKER', type: 'conf-type', value: 'disk' }],
  wires: [[`from${id}`]],
  ...more,
});

test('each instance has its own queue from a variable, and its own name in the sidebar and the metrics', async () => {
  await red.deploy([
    ...queueSubflow,
    buffer('a', { name: 'Orders' }),
    buffer('b'),
    buffer('c'),
    { id: 'outer', type: 'subflow', name: 'Shop', in: [], out: [] },
    ...inside('outer', [buffer('d', { name: 'Mail', wires: [[]] })]),
    { id: 'shop', type: 'subflow:outer', wires: [] },
    { id: 'metrics', type: 'headroom-metrics', wires: [] },
  ]);
  for (const id of ['a', 'b']) {
    await red.send(id, { payload: id });
    assert.equal((await red.next(`from${id}`)).payload, id);
  }
  const names = ['Buffer / consumer', 'Buffer 2 / consumer', 'Orders / consumer', 'Shop / Mail / consumer'];
  const listed = await (await get('nodes/parked')).json();
  assert.deepEqual(listed.map(({ name }) => name).sort(), names);
  const metrics = await (await get('metrics')).text();
  for (const name of names) assert.ok(metrics.includes(`name="${name}"`), name);
});

const smoothingSubflow = [
  {
    id: 'sub',
    type: 'subflow',
    name: 'Smooth',
    in: [{ wires: [{ id: 'aging' }] }],
    out: [{ wires: [{ id: 'aging', port: 0 }] }],
  },
  ...inside('sub', [{ id: 'aging', type: 'headroom-aging', name: 'Mean', weight: '${WEIGHT}', wires: [[]] }]),
];
const smoother = (id, WEIGHT = '0.5') => ({
  id,
  type: 'subflow:sub',
  name: id,
  env: variables({ WEIGHT }),
  wires: [['out']],
});

test('each instance keeps its own state over a deploy, until it is deleted', async () => {
  const smooth = async (id, payload) => (await red.send(id, { payload }), (await red.next('out')).smoothed);
  const files = () => readdirSync(join(red.userDir, 'headroom')).filter((file) => file.includes('-aging'));
  const flow = [...smoothingSubflow, smoother('left'), smoother('right')];
  await red.deploy(flow);
  await smooth('left', 10);
  await smooth('right', 100);
  await red.deploy(flow);
  assert.deepEqual([await smooth('left', 20), await smooth('right', 20)], [15, 60]);
  await red.deploy([...smoothingSubflow, smoother('left')]);
  await until(() => files().length === 1 && files()[0].startsWith('left'), files);
});

test('the log names the instance that has a bad setting', async () => {
  await red.deploy([...smoothingSubflow, smoother('good'), smoother('bad', 'heavy')]);
  await until(
    () => /\[headroom-aging:bad \/ Mean\] .*must be a number/.test(red.log),
    () => red.log,
  );
});

test('an instance that a partial deploy adds gets its name', async () => {
  const flow = [...smoothingSubflow, smoother('good')];
  await red.deploy(flow);
  await red.deploy([...flow, { ...smoother('late', 'heavy'), name: 'Added' }], { type: 'nodes' });
  await until(
    () => red.log.includes('[headroom-aging:Added / Mean]'),
    () => red.log,
  );
});

test('a config node that belongs to the subflow exists once for each instance', async () => {
  await red.deploy([
    { id: 'sub', type: 'subflow', name: 'Service', in: [], out: [] },
    { id: 'fleet', z: 'sub', type: 'headroom-fleet', provider: 'simulated' },
    ...inside('sub', [{ id: 'allocator', type: 'headroom-allocator', fleet: 'fleet', wires: [[]] }]),
    ...['one', 'two'].map((id) => ({ id, type: 'subflow:sub', wires: [] })),
  ]);
  const listed = await (await get('nodes/instances')).json();
  assert.deepEqual(listed.map(({ name }) => name).sort(), ['Service / fleet', 'Service 2 / fleet']);
});

test('the number of listeners on Node-RED does not grow with the number of tabs', async () => {
  const tab = (z) => [
    { id: z, type: 'tab' },
    { id: `${z}fleet`, type: 'headroom-fleet', provider: 'simulated' },
    ...inside(z, [
      { id: `${z}allocator`, type: 'headroom-allocator', fleet: `${z}fleet`, wires: [[]] },
      { id: `${z}consumer`, type: 'headroom-consumer', broker: 'disk', queue: z, wires: [[`${z}ack`], []] },
      { id: `${z}ack`, type: 'headroom-ack', wires: [[]] },
      { id: `${z}publisher`, type: 'headroom-publisher', broker: 'disk', routingKey: z, wires: [[]] },
      { id: `${z}pid`, type: 'headroom-pid', setpoint: 20, kp: 1, wires: [[]] },
    ]),
  ];
  const listenersWith = async (length) => {
    const ids = Array.from({ length }, (_, index) => `tab${index}of${length}`);
    await red.deploy([{ id: 'disk', type: 'headroom-broker', mode: 'local' }, ...ids.flatMap(tab)]);
    // A consumer adds its listeners when it has started, which can be after the deploy has ended.
    for (const id of ids) await red.status(`${id}consumer`, /in flight/);
    return red.evaluate(({ events }) =>
      Object.fromEntries(events.eventNames().map((name) => [name, events.listenerCount(name)])),
    );
  };
  const few = await listenersWith(1);
  assert.deepEqual(await listenersWith(15), few);
  await listenersWith(15);
  assert.doesNotMatch(red.log, /MaxListenersExceededWarning/);
});
