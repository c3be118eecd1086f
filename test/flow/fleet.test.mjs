// Fleets of real processes in a real Node-RED.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { probePort } from '#src/health/probe';
import { scratchFolder } from '#support/install';
import { startNodeRed } from '#support/node-red';
import { backend, call, keepLoaded, named } from '#support/proxy';
import { freePort, until } from '#support/wait';

let red;
before(async () => (red = await startNodeRed()));
after(() => red?.stop());

/** Answers with its process id after 5 ms, and dies at once on SIGTERM: only draining keeps its requests from failing. */
const SERVER = `"${process.execPath}" -e "http.createServer((q, r) => setTimeout(() => r.end(String(process.pid)), 5)).listen(process.env.PORT, '127.0.0.1')"`;

async function deployFleet(settings, on = red) {
  const port = await freePort();
  const flow = [
    { id: `fleet-${port}`, type: 'headroom-fleet', command: SERVER, warmupSeconds: 0, ...settings },
    { id: 'allocator', type: 'headroom-allocator', fleet: `fleet-${port}`, wires: [['events']] },
    { id: 'monitor', type: 'headroom-cpu-monitor', fleet: `fleet-${port}`, interval: 0, wires: [['samples']] },
    { id: 'proxy', type: 'headroom-proxy', fleet: `fleet-${port}`, port, wires: [[]] },
  ];
  await on.deploy(flow);
  // The proxy's thread can take longer to listen than an instance does.
  await until(() => isListening(port), 'the proxy to listen');
  return { flow, url: `http://127.0.0.1:${port}/` };
}
async function event(topic, on = red) {
  while ((await on.next('events')).topic !== topic);
}
const isListening = async (port) => (await probePort({ url: `http://127.0.0.1:${port}` }))?.kind !== 'closed';
function isAlive(pid) {
  try {
    return process.kill(Number(pid), 0);
  } catch {
    return false;
  }
}

test('no request fails over 50 scale-outs and scale-ins, or over a redeploy', async (t) => {
  const { flow, url } = await deployFleet();
  await event('ready');
  const load = keepLoaded(t, url, 8, () => ({ method: 'POST' }));
  for (let round = 0; round < 50; round++) {
    await red.send('allocator', { payload: 'allocate' });
    await event('ready');
    await load.more(20);
    await red.send('allocator', { payload: 'deallocate' });
    await event('removed');
  }
  await red.send('allocator', { payload: 3 });
  await until(() => red.received('events').filter(({ topic }) => topic === 'ready').length === 2);
  await load.more(100);
  const { size } = load.answers;
  await red.deploy(flow);
  await red.take('events', 3);
  await load.more(200);
  await red.send('monitor');
  const { fleet } = await red.next('samples');
  assert.deepEqual([fleet.ready, load.answers.size], [3, size]);
  assert.ok(fleet.requests.served > 0 && fleet.requests.latency >= 4);
  assert.deepEqual((await load.stop()).failures, []);
});

test('after kill -9 of an instance only requests that cannot be repeated fail, and it is replaced', async (t) => {
  const { url } = await deployFleet({ min: 2 });
  await event('ready');
  await event('ready');
  const load = keepLoaded(t, url, 8, (count) => ({ method: count % 2 ? 'POST' : 'GET' }));
  await load.more(100);
  process.kill(Number([...load.answers.keys()][0]), 'SIGKILL');
  await until(() => load.answers.size === 3);
  const { failures } = await load.stop();
  assert.ok(failures.length <= 8 && failures.every(({ method, status }) => method === 'POST' && status === 502));
  assert.match(red.errors()[0], /process-\d: it exited with code 137/);
});

test('limits hold under any message, and a dry run or a reset changes nothing', async () => {
  const { flow } = await deployFleet({ role: 'worker', command: 'sleep 600', min: 2, max: 3 });
  flow.push({ ...flow[1], id: 'dry', dryRun: true, wires: [['dry-run']] });
  await red.deploy(flow);
  await red.send('allocator', { payload: 1e9 });
  await red.status('allocator', /^3 ready$/);
  await red.send(
    'allocator',
    { payload: Date.now() },
    { payload: 63.2, fleet: {} },
    { reset: true, payload: 'stop' },
    { payload: 2, decision: { action: 'none' } },
  );
  await red.send('dry', { payload: 'stop' });
  await red.status('dry', /dry run: would stop/);
  assert.deepEqual(
    red.errors().map((text) => /timestamp|wire a decider/.test(text)),
    [true, true],
  );
  await red.send('monitor');
  assert.equal((await red.next('samples')).fleet.ready, 3);
  await red.send('allocator', { payload: 0 });
  await red.status('allocator', /^2 ready$/);
});

test('a command that fails is reported with its cause; a changed one takes over without a gap', async (t) => {
  await deployFleet({ command: 'no-such-program' });
  assert.match((await red.next('catch')).error.message, /code 127.*no-such-program/);

  const { flow, url } = await deployFleet({ healthPath: '/health', trialSeconds: 1 });
  await event('ready');
  const load = keepLoaded(t, url, 2);
  await load.more(10);
  flow[0].env = { CHANGED: 'yes' };
  await red.deploy(flow);
  await event('removed');
  await load.more(10);
  assert.deepEqual([load.answers.size, (await load.stop()).failures], [2, []]);
});

test('processes end with their fleet, and with Node-RED even after kill -9', async (t) => {
  const own = await startNodeRed();
  t.after(() => own.stop());
  for (const end of [() => own.deploy([]), () => own.stop('SIGKILL')]) {
    const { url } = await deployFleet({}, own);
    await event('ready', own);
    const { text: pid } = await call(url);
    await end();
    await until(() => !isAlive(pid));
  }
});

test("a port in use is an error in the proxy's status, until it is free", async (t) => {
  const [squatter, service] = [await backend(t, named('squatter')), await backend(t, named('service'))];
  await red.deploy([
    {
      id: 'proxy',
      type: 'headroom-proxy',
      port: squatter.port,
      backends: [service.url],
      interval: 0.2,
      wires: [['statistics']],
    },
  ]);
  assert.equal((await red.status('proxy', /in use/)).fill, 'red');
  squatter.kill();
  await red.status('proxy', /1 back end/);
  assert.equal((await call(squatter.url)).text, 'service');
  await until(() => red.received('statistics').some(({ payload }) => payload > 0));
});

test('with no fleet the monitor samples this host', async () => {
  await red.deploy([{ id: 'monitor', type: 'headroom-cpu-monitor', interval: 0.3, wires: [['samples']] }]);
  const { payload, fleet } = await red.next('samples');
  assert.ok(payload >= 0 && payload <= 110 && fleet.ready === 1);
});

test('what the planner has learned survives a redeploy and, in a persistent store, a restart', async (t) => {
  const options = {
    userDir: scratchFolder(),
    settings: { contextStorage: { default: { module: 'memory' }, disk: { module: 'localfilesystem' } } },
  };
  let own = await startNodeRed(options);
  t.after(() => own.stop());
  const flow = [{ id: 'planner', type: 'headroom-planner', store: 'disk', wires: [['decisions']] }];
  const samples = Array.from({ length: 300 }, (_, step) => ({
    payload: 50 + 20 * Math.sin(step),
    timestamp: 1e12 + step * 10_000,
    fleet: { ready: 5 },
  }));
  const decide = async (from, to) => {
    await own.send('planner', ...samples.slice(from, to));
    return (await own.take('decisions', to - from)).map(({ decision }) => decision);
  };
  await own.deploy(flow);
  const unbroken = await decide(0, 300);
  await own.send('planner', { reset: true });
  await decide(0, 100);
  await own.deploy(flow);
  await decide(100, 200);
  await own.stop();
  own = await startNodeRed(options);
  assert.deepEqual(await decide(200, 300), unbroken.slice(200));
});
