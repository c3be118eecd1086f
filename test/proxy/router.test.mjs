// What the proxy tells a fleet, and how it judges back ends.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { backend, call, callInTurn, heard, holding, named, raw, startProxy } from '#support/proxy';
import { sleep, until } from '#support/wait';

const GET = 'GET / HTTP/1.1\r\nHost: a\r\n\r\n';

/** Resolves when the proxy's thread knows why it has no back end. */
function setNoBackendReason(proxy, reason) {
  proxy.noBackendReason = () => reason;
  proxy.route([]);
  return proxy.drained('none');
}

describe('the proxy as a router', { concurrency: true }, () => {
  test("totals and each back end's outcomes tell served from failed", async (t) => {
    const sick = await backend(t, (_, response) => response.writeHead(500).end());
    const proxy = await startProxy(t, [await backend(t, named('')), sick]);
    await callInTurn(5, proxy.url);
    await until(() => proxy.outcomes('0').served === 3);
    const { offered, served, failed } = proxy.totals();
    assert.deepEqual(
      [offered, served, failed, proxy.outcomes('1')],
      [5, 3, 2, { served: 0, failed: 2, failuresInARow: 2, unanswered: 0 }],
    );
  });

  test('concurrency counts requests while they are in flight, and leaves out open streams', async (t) => {
    const server = await holding(t);
    const proxy = await startProxy(t, [server]);
    const began = performance.now();
    const clients = [1, 2, 3].map(() => raw(t, proxy.port, GET));
    await until(() => proxy.totals().requestSeconds > 1.5 && server.held.length === 3);
    assert.ok(proxy.totals().requestSeconds <= (3 * (performance.now() - began)) / 1000);

    for (const response of server.held) response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
    await until(() => proxy.occupancy().streams === 3);
    await proxy.reporting(() => true);
    const { requestSeconds } = proxy.totals();
    await sleep(300);
    for (const client of clients) client.destroy();
    await until(() => proxy.occupancy().streams === 0);
    assert.equal(proxy.totals().requestSeconds, requestSeconds);
  });

  test('a request that meets no back end is told of once, and held past the wait timeout through a boot', async (t) => {
    const proxy = await startProxy(t, [], { waitTimeout: 0.2 });
    await setNoBackendReason(proxy, 'booting');
    const answers = Promise.all([call(proxy.url), call(proxy.url, { method: 'POST', body: 'x'.repeat(200_000) })]);
    await until(() => proxy.occupancy().waiting === 2);
    await sleep(700);
    assert.deepEqual(proxy.events, [{ event: 'waiting' }]);
    const server = await backend(t, async (request, response) =>
      response.end(`${(await request.toArray()).join('').length}`),
    );
    proxy.route([{ id: 'first', url: server.url }]);
    assert.deepEqual(
      (await answers).map(({ text }) => text),
      ['0', '200000'],
    );
    assert.equal(proxy.occupancy().waiting, 0);
  });

  test('a boot that fails or never ends does not hold requests for ever', async (t) => {
    const proxy = await startProxy(t, [], { waitTimeout: 0.5 });
    await setNoBackendReason(proxy, 'booting');
    const answer = call(proxy.url);
    await heard(proxy, 'waiting');
    proxy.noBackendReason = () => 'down';
    assert.equal((await answer).status, 503);
    await setNoBackendReason(proxy, 'booting');
    proxy.configure({ bootWait: 1 });
    assert.equal((await call(proxy.url)).status, 503);
  });

  test('round robin passes over a back end that has queued a burst, until the others have as much', async (t) => {
    const swamped = await holding(t);
    const proxy = await startProxy(t, [swamped]);
    for (let i = 0; i < 20; i++) raw(t, proxy.port, GET);
    await until(() => swamped.held.length === 20);
    proxy.route([...proxy.backends, { id: 'new', url: (await backend(t, named('n'))).url }]);
    await proxy.reporting(({ backends }) => backends.length === 2);
    assert.equal((await callInTurn(4, proxy.url)).map(({ text }) => text).join(''), 'nnnn');
  });

  test('with no traffic a closed port is found, and so is its return; a healthy back end is asked nothing', async (t) => {
    const [healthy, dying] = [await backend(t, named('')), await backend(t, named(''))];
    const proxy = await startProxy(t, [healthy, dying]);
    dying.kill();
    const fault = { reason: 'ECONNREFUSED', out: true };
    assert.deepEqual(await heard(proxy, 'failing'), { event: 'failing', id: '1', fault });
    await backend(t, named(''), { port: dying.port });
    await heard(proxy, 'recovered');
    assert.deepEqual([proxy.faults.size, healthy.checks.length, healthy.seen.length], [0, 0, 0]);
  });

  test('a back end that passes checks and fails requests stays out until a trial request succeeds', async (t) => {
    let status = 500;
    const sick = await backend(t, (_, response) => response.writeHead(status).end());
    const proxy = await startProxy(t, [sick, await backend(t, named(''))]);
    await until(async () => (await call(proxy.url)) && sick.seen.length === 6);
    assert.deepEqual(proxy.faults.get('0'), { reason: 'it answered 500', out: true });
    status = 200;
    await until(async () => (await call(proxy.url)) && !proxy.faults.size);
  });

  test('at most half of the back ends are ejected, and none for shedding load with 503', async (t) => {
    const answering = (status) => backend(t, (_, response) => response.writeHead(status).end());
    const proxy = await startProxy(t, await Promise.all([500, 500, 500, 500, 503].map(answering)));
    await until(async () => (await call(proxy.url)) && proxy.faults.size === 4 && proxy.outcomes('4').failed > 10);
    assert.deepEqual([[...proxy.faults.values()].filter(({ out }) => out).length, proxy.faults.has('4')], [2, false]);
  });

  test('a back end that its fleet checks is not checked by the proxy', async (t) => {
    const [ofFleet, fixed] = [await backend(t, named('')), await backend(t, named(''))];
    const proxy = await startProxy(t, []);
    proxy.route([
      { id: 'ofFleet', url: ofFleet.url, healthPath: '/health', checkedByFleet: true },
      { id: 'fixed', url: fixed.url, healthPath: '/health' },
    ]);
    await until(() => fixed.checks.length >= 2);
    assert.equal(ofFleet.checks.length, 0);
  });

  test("an uptime monitor's request is answered for a sleeping fleet, passed to one that is awake, and is no demand", async (t) => {
    const proxy = await startProxy(t, [], {
      monitorPaths: ['/up', '/status/*'],
      monitorAgents: ['uptimerobot'],
      waitTimeout: 0.1,
    });
    const statuses = async (...requests) =>
      (await Promise.all(requests.map(([path, options]) => call(proxy.url + path, options)))).map(
        ({ status }) => status,
      );
    const monitors = [
      ['/up?now'],
      ['/status/db', { method: 'HEAD' }],
      ['/', { headers: { 'user-agent': 'Mozilla/5.0 (UptimeRobot/2.0)' } }],
    ];
    assert.deepEqual(await statuses(...monitors), [503, 503, 503]);
    await setNoBackendReason(proxy, 'asleep');
    assert.deepEqual(await statuses(...monitors), [200, 200, 200]);
    proxy.route([{ id: 'a', url: (await backend(t, (_, response) => response.writeHead(204).end())).url }]);
    await proxy.drained('none');
    assert.deepEqual(await statuses(...monitors), [204, 204, 204]);
    assert.deepEqual([proxy.events, new Set(Object.values(proxy.totals()))], [[], new Set([0])]);

    proxy.route([]);
    await proxy.drained('a');
    assert.deepEqual(await statuses(['/upload'], ['/up', { method: 'POST' }]), [503, 503]);
    assert.equal(proxy.totals().offered, 2);
  });
});
