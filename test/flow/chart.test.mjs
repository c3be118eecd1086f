import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { scratchFolder } from '#support/install';
import { root, startNodeRed } from '#support/node-red';
import { adminAuth, headersOf } from '#support/login';
import { until } from '#support/wait';

let red;
const headers = { anonymous: {} };
before(async () => {
  const userDir = scratchFolder();
  cpSync(join(root, 'test/fixtures/0.2.0/chart'), join(userDir, 'headroom'), { recursive: true });
  red = await startNodeRed({ userDir, settings: { adminAuth } });
  for (const { username } of adminAuth.users) headers[username] = await headersOf(red, username);
});
after(() => red.stop());

const deploy = (settings) =>
  red.deploy([{ id: 'chart', type: 'headroom-chart', wires: [], ...settings }], { headers: headers.admin });
const ask = (user, path, method) => fetch(`${red.url}/headroom/charts${path}`, { method, headers: headers[user] });
const lines = async () =>
  (await (await ask('reader', '/chart/run')).json())?.series.map(({ name, values }) => [name, values]);

test('a chart that 0.2.0 saved opens with a panel for each series, and its lines go on', async () => {
  await deploy({ id: 'sensors' });
  await red.status('sensors', /waiting/);
  await red.send('sensors', { topic: 'tank: north', payload: 7, timestamp: '2026-01-01T01:00:00Z' });
  const { series, marks } = await (await ask('reader', '/sensors/run')).json();
  const namesIn = (title) => series.filter(({ panel }) => panel === title).map(({ name }) => name);
  assert.deepEqual([...new Set(series.map(({ panel }) => panel))], ['room', 'tank: north', 'Measured', 'Output']);
  assert.deepEqual([namesIn('room').length, namesIn('tank: north').length], [8, 8]);
  assert.deepEqual(series.find(({ name }) => name === 'tank: north').values, [900, 901, 902, 7]);
  assert.deepEqual(
    marks.map(({ panel }) => panel),
    ['room', 'tank: north'],
  );
});

test('a reset that an alarm node passes on clears its alarm, and not the chart', async () => {
  const alarm = { id: 'alarm', type: 'headroom-alarm', high: 30, wires: [['marked', 'events'], []] };
  await red.deploy([alarm, { id: 'marked', type: 'headroom-chart', wires: [] }], { headers: headers.admin });
  await red.status('marked', /waiting/);
  await red.send('alarm', { topic: 'oven', payload: 40, timestamp: 5 }, { topic: 'oven', reset: true });
  await red.take('events', 2);
  const { marks } = await (await ask('reader', '/marked/run')).json();
  assert.deepEqual(
    marks.map(({ alarm, time, until }) => [alarm, time, until > time]),
    [['high', 5, true]],
  );
});

test("a device's uptime stays in milliseconds on its eighth day, in the chart and in the alarm", async () => {
  const alarm = { id: 'limit', type: 'headroom-alarm', high: 30, wires: [['events'], []] };
  await red.deploy([alarm, { id: 'uptime', type: 'headroom-chart', wires: [] }], { headers: headers.admin });
  await red.status('uptime', /waiting/);
  const samples = [
    { payload: 20, timestamp: 6e8 },
    { payload: 40, timestamp: 7e8 },
  ];
  for (const id of ['limit', 'uptime']) await red.send(id, ...samples);
  assert.equal((await red.next('events')).alarm.since, 7e8);
  assert.deepEqual((await (await ask('reader', '/uptime/run')).json()).series[0].times, [6e8, 7e8]);
});

test('only users who may read are served, and only those who may write can clear', async () => {
  await deploy();
  await red.send('chart', { payload: '21.5', topic: 'oven' });
  for (const path of ['', '/chart/run', '/chart/table']) {
    const statuses = await Promise.all(
      ['anonymous', 'stranger', 'reader'].map(async (user) => (await ask(user, path)).status),
    );
    assert.deepEqual(statuses, [401, 401, 200]);
  }
  assert.equal((await ask('reader', '/chart', 'DELETE')).status, 401);
  assert.deepEqual(await lines(), [['oven', [21.5]]]);
  assert.equal((await ask('admin', '/chart', 'DELETE')).status, 204);
  assert.equal(await lines(), undefined);
});

test('chosen properties are drawn, and a bad message changes nothing', async () => {
  await deploy({ properties: ['consumer.backlog'] });
  await red.send('chart', { consumer: { backlog: 7 } }, { consumer: { backlog: 'many' } }, { payload: 1 });
  const errors = (await red.take('catch', 2)).map((msg) => msg.error.message);
  assert.match(errors[0], /msg.consumer.backlog must be a number, but is "many"/);
  assert.match(errors[1], /has none of consumer.backlog/);
  assert.deepEqual(await lines(), [['consumer.backlog', [7]]]);
});

test('the decision history is read with read permission, and cleared with write permission', async () => {
  await red.deploy(
    [
      { id: 'fleet', type: 'headroom-fleet', provider: 'simulated', pace: 'lockstep' },
      { id: 'allocator', type: 'headroom-allocator', fleet: 'fleet', wires: [[], []] },
    ],
    { headers: headers.admin },
  );
  await red.send('allocator', { payload: 3 }, { payload: 3 });
  await red.status('allocator', /2 booting/);
  const call = (user, name, method) =>
    fetch(`${red.url}/headroom/nodes/${name}/allocator`, { method, headers: headers[user] });
  const changes = async () =>
    (await (await call('reader', 'decisions')).json()).decisions.map(({ from, to }) => [from, to]);

  assert.equal((await call('stranger', 'decisions')).status, 401);
  assert.equal((await call('reader', 'clear-decisions', 'POST')).status, 401);
  assert.deepEqual(await changes(), [[1, 3]]);
  assert.equal((await call('admin', 'clear-decisions', 'POST')).status, 200);
  assert.deepEqual(await changes(), []);
});

test('a deleted chart lets go of its history', async () => {
  await red.deploy([], { headers: headers.admin });
  assert.deepEqual(await (await ask('reader', '')).json(), []);
});

test('a chart in a subflow goes when it or its instance is deleted or disabled', async () => {
  const inner = { id: 'inner', type: 'headroom-chart', z: 'sub', wires: [] };
  const instance = { id: 'room', type: 'subflow:sub', wires: [] };
  const deployWith = (nodes, type) =>
    red.deploy([{ id: 'sub', type: 'subflow', name: 'Room', in: [], out: [] }, ...nodes], {
      type,
      headers: headers.admin,
    });
  const listed = async () => (await (await ask('reader', '')).json()).map(({ id }) => id).join();
  for (const type of ['full', 'flows', 'nodes']) {
    for (const without of [[inner], [instance], [inner, { ...instance, d: true }]]) {
      await deployWith([inner, instance], type);
      await until(async () => (await listed()) === 'room-inner', 'the chart to be listed');
      await deployWith(without, type);
      assert.equal(await listed(), '', `${type}: ${JSON.stringify(without)}`);
    }
  }
});
