// The live fleet over a provider that the test controls.
import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { LiveFleet } from '#src/fleet/live-fleet';
import { ProcessProvider } from '#src/fleet/providers/process';
import { freshState, restoreFleet, storedForm } from '#src/fleet/saved-state';
import { thisHost } from '#src/fleet/this-host';
import { Random } from '#src/lab/random';
import { scratchFolder } from '#support/install';
import { sleep, until } from '#support/wait';

const DEFAULTS = {
  min: 1,
  max: 5,
  autoStart: true,
  drainSeconds: 30,
  bootTimeout: 600,
  healthTimeout: 20,
  trialSeconds: 15,
  warmupSeconds: 0,
};

function start(t, options, running = []) {
  const cloud = {
    traits: { pollSeconds: 0.01, healedBy: 'fleet', keepsCount: false },
    instances: new Map(running.map((id) => [id, { id, running: true }])),
    readings: [],
    born: 0,
    most: 0,
  };
  const reach = () => (cloud.outage ? Promise.reject(new Error(cloud.outage)) : sleep(1));
  Object.assign(cloud, {
    list: () =>
      reach().then(() => ({ instances: structuredClone([...cloud.instances.values()]), location: cloud.location })),
    async create(count) {
      await reach();
      while (count--) cloud.instances.set(`i${++cloud.born}`, { id: `i${cloud.born}`, running: !cloud.stuck });
      cloud.most = Math.max(cloud.most, cloud.instances.size);
    },
    remove: (id) => reach().then(() => cloud.instances.delete(id)),
    measure: (ids) => reach().then(() => cloud.readings.filter(({ id }) => ids.includes(id))),
    close: async () => {},
  });
  const fleet = new LiveFleet(cloud, { ...DEFAULTS, ...options }, () => {});
  const events = [];
  fleet.onEvent((event) => events.push(event));
  fleet.use('active');
  t.after(() => fleet.close(false));
  const steady = (count) =>
    until(
      () => fleet.state().ready === count && cloud.instances.size === count && fleet.state().instances.length === count,
    );
  return { cloud, fleet, events, steady };
}

function attachRouter(fleet) {
  const router = {
    backends: [],
    waiting: 0,
    route: (backends) => (router.backends = backends),
    totals: () => ({ offered: router.waiting, served: 0, failed: 0, milliseconds: 0, requestSeconds: 0 }),
    occupancy: () => ({ waiting: router.waiting, streams: 0 }),
    outcomes: () => ({ served: 0, failed: 0, failuresInARow: 0, unanswered: 0 }),
    drained: () => new Promise((resolve) => (router.finish = resolve)),
    onEvent: (listener) => ((router.emit = listener), () => {}),
  };
  fleet.attach(router);
  return router;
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
  assert.ok(cloud.most <= 5);
  assert.deepEqual(
    events.filter(({ event }) => event === 'failed'),
    [],
  );
  fleet.stop();
  await steady(0);
});

test('the events of a thousand instances come in order, a few in each turn of the event loop', async (t) => {
  const ids = Array.from({ length: 1000 }, (_, index) => `found-${index}`);
  const { fleet, events } = start(t, { max: 1000 }, ids);
  const toldInFirstTurn = new Promise((resolve) => fleet.onEvent(() => process.nextTick(() => resolve(events.length))));
  assert.ok((await toldInFirstTurn) <= 50);
  await until(() => events.length === 1000);
  assert.deepEqual(
    events.map(({ id }) => id),
    ids,
  );
});

test('the least loaded is taken out of routing, drained, and only then removed', async (t) => {
  const { cloud, fleet, steady } = start(t, {}, ['a', 'b', 'c']);
  for (const instance of cloud.instances.values())
    Object.assign(instance, { url: 'http://127.0.0.1:1', selfChecked: true });
  const router = attachRouter(fleet);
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
  let listings = 0;
  const { list } = cloud;
  cloud.list = () => (listings++, list());
  await until(() => listings > 3);
  assert.equal(fleet.state().ready, 2);
  assert.deepEqual(
    events.filter(({ event }) => event === 'failed').map(({ reason }) => reason),
    ['no route'],
  );
  cloud.outage = undefined;
  await steady(4);
});

test('a stop that comes while an instance is being created removes that one too', async (t) => {
  const { cloud, fleet, events, steady } = start(t, { min: 0 });
  await until(() => fleet.sample());
  const { create } = cloud;
  cloud.create = (count) => (fleet.stop(), create(count));
  fleet.resize(1);
  await until(() => events.some(({ event }) => event === 'removed'));
  await steady(0);
});

test('of workers the idle go first, though no monitor has read their CPU', async (t) => {
  const { cloud, fleet, steady } = start(t, {}, ['a', 'b', 'c']);
  await steady(3);
  cloud.readings = Object.entries({ a: 0, b: 0, c: 60 }).map(([id, cpu]) => ({ id, cpu, timestamp: 1 }));
  cloud.instances.get('a').busy = true;
  fleet.resize(2);
  await steady(2);
  assert.deepEqual([...cloud.instances.keys()], ['a', 'c']);
});

test('behind a proxy a sample does not wait for the CPU, and says that it has none', async (t) => {
  const { cloud, fleet, steady } = start(t, {}, ['a']);
  attachRouter(fleet);
  await steady(1);
  cloud.readings = [{ id: 'a', cpu: 70, timestamp: 1 }];
  const [fresh, repeated] = [await fleet.sample(), await fleet.sample()];
  assert.deepEqual([fresh.fleet.cpuStale, repeated.fleet.cpuStale, repeated.payload], [undefined, true, 70]);
  assert.ok(repeated.timestamp > fresh.timestamp);
  cloud.measure = () => Promise.reject(new Error('no metrics'));
  assert.equal((await fleet.sample()).fleet.warning, 'no metrics');
});

test('a request that waits at zero brings a sample at once, also if it came before the first listing', async (t) => {
  const { fleet } = start(t, { min: 0 });
  const samples = [];
  t.after(fleet.watch(3600, { sample: (sample) => samples.push(sample) }));
  const router = attachRouter(fleet);
  router.waiting = 1;
  await until(() => samples.length === 1);
  await sleep(0);
  router.emit({ event: 'waiting' });
  await until(() => samples.length === 2);
  const [{ payload, fleet: state }] = samples;
  assert.deepEqual([payload, state.ready, state.requests.waiting], [0, 0, 1]);
  assert.ok(state.requests.offered <= 1);
});

test('a clock that is set back an hour stops neither samples nor new instances', async (t) => {
  const { cloud, fleet, steady } = start(t, { warmupSeconds: 0.05 });
  await steady(1);
  cloud.measure = async (ids) => ids.map((id) => ({ id, cpu: 50, timestamp: Date.now() }));
  await until(() => fleet.sample());
  const { now } = Date;
  t.mock.method(Date, 'now', () => now() - 3_600_000);
  assert.equal((await fleet.sample()).payload, 50);
  cloud.instances.clear();
  await until(() => cloud.born === 2);
  assert.equal((await until(async () => (await fleet.sample())?.fleet.instances[0])).id, 'i2');
});

test('a fleet whose provider turns out to be somewhere else stops, and removes nothing there', async (t) => {
  const { cloud, fleet, steady } = start(t, {}, ['a']);
  cloud.location = 'staging/shop';
  await steady(1);
  Object.assign(cloud, { location: 'production/shop', instances: new Map() });
  await until(() => !fleet.started);
  assert.match(fleet.state().warning, /^Send start to take over production\/shop/);
  assert.equal(cloud.born, 0);
  fleet.start();
  await steady(1);
});

test('the state of 0.1.0 opens, that of another Deployment is not taken, and damage is refused', () => {
  const place = { provider: 'kubernetes', deployment: 'web', group: '', namespace: 'shop', context: '', region: '' };
  const restored = restoreFleet({ version: 1, of: 'kubernetes,web,', started: true, bootSeconds: 12 }, place);
  assert.deepEqual([restored.started, restored.bootSeconds], [true, 12]);

  const stored = JSON.parse(JSON.stringify(storedForm(restored, place)));
  assert.equal(restoreFleet(stored, place).started, true);
  for (const setting of ['namespace', 'context', 'region', 'deployment']) {
    assert.equal(restoreFleet(stored, { ...place, [setting]: 'other' }), undefined);
  }
  for (const damage of [{ checkpoint: undefined }, { bootSeconds: 'soon' }, { version: 9 }]) {
    assert.throws(() => restoreFleet({ ...stored, ...damage }, place));
  }
});

test('saved versions are encrypted, and another secret loses only them', () => {
  const place = { provider: 'process' };
  const versions = { proven: [{ id: 'a', launch: { env: { TOKEN: 'hunter2' } } }], servedSeconds: 0 };
  const stored = storedForm(
    { ...freshState(), started: true, checkpoint: { own: [], booted: [], versions } },
    place,
    'one',
  );
  assert.doesNotMatch(JSON.stringify(stored) + atob(stored.sealedVersions), /hunter2/);
  assert.deepEqual(restoreFleet(stored, place, 'one').checkpoint.versions, versions);
  const warnings = [];
  const { started, checkpoint } = restoreFleet(stored, place, 'two', (text) => warnings.push(text));
  assert.deepEqual([started, checkpoint.versions, warnings.length], [true, undefined, 1]);
});

test('where the provider ends workers on its own clock, only one that is known to be idle is removed', async (t) => {
  const { cloud, fleet, steady } = start(t, {}, ['a', 'b', 'c']);
  cloud.traits.healedBy = 'provider';
  for (const instance of cloud.instances.values()) instance.host = `host-${instance.id}`;
  await steady(3);
  const { now } = performance;
  let skipped = 0;
  t.mock.method(performance, 'now', () => now.call(performance) + skipped);
  let [jobs, reads] = [{ inProgress: 1, holders: [] }, 0];
  fleet.watchJobs(async () => (reads++, jobs));
  const afterReads = (count) => until(() => (skipped += 200) && reads >= count);

  fleet.resize(1);
  await afterReads(10);
  assert.equal(fleet.state().ready, 3);
  jobs = { inProgress: 1, holders: [{ host: 'host-c', port: 1, jobs: 1 }] };
  await steady(1);
  assert.deepEqual([...cloud.instances.keys()], ['c']);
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
    assert.ok(payload > 0 && payload <= 51, `${payload}`);
  }
});

test('a worker that has exited while the event loop was blocked does not pass its trial', async (t) => {
  const run = (command, saved = freshState()) => {
    const provider = new ProcessProvider({ owner: 'blocked', command, env: {}, http: false, allowance: 100 });
    const options = { ...DEFAULTS, trialSeconds: 1 };
    const running = { fleet: new LiveFleet(provider, options, (state) => (running.saved = state)), events: [] };
    running.fleet.restore(saved);
    running.fleet.onEvent((event) => running.events.push(`${event.id} ${event.event}`));
    running.fleet.use('active');
    return running;
  };
  const first = run('exec sleep 600');
  await until(() => first.saved?.checkpoint.versions?.proven.length);
  await first.fleet.close(false);

  const { fleet, events } = run('exec sleep 601', first.saved);
  t.after(() => fleet.close(true));
  fleet.onEvent(({ id, event }) => {
    if (id !== 'process-2' || event !== 'ready') return;
    // Timers run after this, so the fleet lists its instances before Node has looked for signals.
    setImmediate(() => {
      process.kill(fleet.provider.set.children.get(id).process.pid, 'SIGKILL');
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1200);
    });
  });
  await until(() => events.includes('process-2 failed'));
  assert.ok(!events.includes('process-1 draining'), events.join());
});

test('a fleet tells its listeners when it has counted its instances, even if there are none', async (t) => {
  for (const running of [[], ['a', 'b']]) {
    const { fleet } = start(t, { min: 0 }, running);
    let counted;
    fleet.onChange(() => (counted ??= fleet.isCounting ? undefined : fleet.state().ready));
    assert.equal(fleet.isCounting, true);
    await until(() => counted !== undefined);
    assert.equal(counted, running.length);
  }
});
