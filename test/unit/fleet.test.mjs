// The live fleet over a provider that the test controls.
import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { LiveFleet } from '#src/fleet/live-fleet';
import { thisHost } from '#src/fleet/this-host';
import { Random } from '#src/lab/random';
import { scratchFolder } from '#support/install';
import { sleep, until } from '#support/wait';

function start(t, options, running = []) {
  const cloud = {
    pollSeconds: 0.01,
    instances: new Map(running.map((id) => [id, { id, running: true }])),
    readings: [],
    born: 0,
    most: 0,
  };
  const reach = () => (cloud.outage ? Promise.reject(new Error(cloud.outage)) : sleep(1));
  Object.assign(cloud, {
    list: () => reach().then(() => structuredClone([...cloud.instances.values()])),
    async create(count) {
      await reach();
      while (count--) cloud.instances.set(`i${++cloud.born}`, { id: `i${cloud.born}`, running: !cloud.stuck });
      cloud.most = Math.max(cloud.most, cloud.instances.size);
    },
    remove: (id) => reach().then(() => cloud.instances.delete(id)),
    measure: (ids) => reach().then(() => cloud.readings.filter(({ id }) => ids.includes(id))),
    close: async () => {},
  });
  const fleet = new LiveFleet(cloud, {
    min: 1,
    max: 5,
    drainSeconds: 30,
    bootTimeout: 600,
    warmupSeconds: 0,
    ...options,
  });
  const events = [];
  fleet.onEvent((event) => events.push(event));
  fleet.start();
  t.after(() => fleet.close(false));
  const steady = (count) =>
    until(
      () => fleet.state().ready === count && cloud.instances.size === count && fleet.state().instances.length === count,
    );
  return { cloud, fleet, events, steady };
}

test('what runs is adopted, and max holds under any orders', async (t) => {
  const { cloud, fleet, events, steady } = start(t, {}, ['a', 'b', 'c']);
  await steady(3);
  assert.deepEqual([cloud.born, events.map(({ event }) => event)], [0, ['ready', 'ready', 'ready']]);
  const random = new Random(1);
  for (let order = 0; order < 300; order++) {
    fleet.resize(Math.floor(random.uniform() ** 3 * 30));
    await sleep(Math.floor(4 * random.uniform()));
    assert.ok(cloud.instances.size >= 1);
  }
  fleet.resize(2);
  await steady(2);
  assert.equal(cloud.most, 5);
  assert.deepEqual(
    events.filter(({ event }) => event === 'failed'),
    [],
  );
  fleet.stop();
  await steady(0);
});

test('the least loaded is taken out of routing, drained, and only then removed', async (t) => {
  const { cloud, fleet, steady } = start(t, {}, ['a', 'b', 'c']);
  for (const instance of cloud.instances.values())
    Object.assign(instance, { url: 'http://127.0.0.1:1', checked: true });
  const router = {
    backends: [],
    route: (backends) => (router.backends = backends),
    totals: () => ({ offered: 0, served: 0, milliseconds: 0 }),
  };
  router.drained = () => new Promise((resolve) => (router.finish = resolve));
  fleet.attach(router);
  await steady(3);
  cloud.readings = Object.entries({ a: 50, b: 10, c: 60 }).map(([id, cpu]) => ({ id, cpu, timestamp: 1 }));
  assert.equal((await fleet.sample()).payload, 40);
  fleet.resize(2);
  await until(() => router.finish);
  await sleep(50);
  assert.deepEqual([router.backends.map(({ id }) => id), cloud.instances.size], [['a', 'c'], 3]);
  router.finish();
  await steady(2);
  assert.ok(!cloud.instances.has('b'));
});

test('a missing, repeated or warm-up reading is no sample and no zero', async (t) => {
  const { cloud, fleet, steady } = start(t, { min: 3, warmupSeconds: 60 }, ['a', 'b']);
  await steady(3);
  assert.equal(await fleet.sample(), undefined);
  cloud.readings = [
    { id: 'a', cpu: 70, timestamp: 1 },
    { id: 'i1', cpu: 100, timestamp: Date.now() },
  ];
  assert.equal((await fleet.sample()).payload, 70);
  assert.equal(await fleet.sample(), undefined);
});

test('while the provider is unreachable the fleet holds, says so once, and then catches up', async (t) => {
  const { cloud, fleet, events, steady } = start(t, {}, ['a', 'b']);
  await steady(2);
  cloud.outage = 'no route';
  fleet.resize(4);
  await sleep(300);
  assert.equal(fleet.state().ready, 2);
  assert.deepEqual(
    events.filter(({ event }) => event === 'failed').map(({ reason }) => reason),
    ['no route'],
  );
  cloud.outage = undefined;
  await steady(4);
});

test('a boot that never ends is cleaned up and tried again, each time later', async (t) => {
  const { cloud, events, steady } = start(t, { bootTimeout: 0.1 });
  cloud.stuck = true;
  await until(() => cloud.born === 2 && events.filter(({ event }) => event === 'failed').length === 2);
  cloud.stuck = false;
  await steady(1);
  const [first, second, third] = events.filter(({ event }) => event === 'booting').map(({ timestamp }) => timestamp);
  assert.ok(second - first >= 1000 && third - second >= 2000);
  assert.match(events.find(({ event }) => event === 'failed').reason, /not ready after/);
});

test('outdated instances are replaced one at a time, within max', async (t) => {
  for (const [max, running] of [
    [3, ['a', 'b']],
    [2, ['a', 'b']],
    [1, ['a']],
  ]) {
    const { cloud, steady } = start(t, { max }, running);
    await steady(running.length);
    for (const instance of cloud.instances.values()) instance.outdated = true;
    await until(() => running.every((id) => !cloud.instances.has(id)));
    await steady(running.length);
    assert.deepEqual([cloud.born, cloud.most], [running.length, max]);
  }
});

test("in a container, this host's CPU is read against the container's limit", async () => {
  for (const files of [
    (used) => ({ 'cpu.max': '50000 100000', 'cpu.stat': `usage_usec ${used}` }),
    (used) => ({
      'cpu/cpu.cfs_quota_us': '50000',
      'cpu/cpu.cfs_period_us': '100000',
      'cpuacct/cpuacct.usage': `${used}000`,
    }),
  ]) {
    const root = scratchFolder();
    for (const folder of ['cpu', 'cpuacct']) mkdirSync(join(root, folder));
    const write = (used) =>
      Object.entries(files(used)).forEach(([name, text]) => writeFileSync(join(root, name), text));
    write(9e9);
    const host = thisHost(root);
    assert.equal((await host.sample()).payload, 0);
    write(9e9 + 250_000);
    await sleep(1000);
    const { payload } = await host.sample();
    assert.ok(payload > 25 && payload <= 51, `${payload}`);
  }
});
