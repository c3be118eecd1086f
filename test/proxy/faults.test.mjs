// Balancing, draining and limits, and what the proxy does when a back end or a client fails.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { get } from 'node:http';
import { connect } from 'node:net';
import { test } from 'node:test';
import { connect as connectTls } from 'node:tls';
import {
  backend,
  call,
  callInTurn,
  certificate,
  holding,
  echo,
  named,
  raw,
  rawBackend,
  startProxy,
} from '#support/proxy';
import { freePort, sleep, until } from '#support/wait';

const GET = 'GET / HTTP/1.1\r\nHost: a\r\n\r\n';
const OK = 'HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok';
const POST = { method: 'POST', body: 'once' };

const texts = (responses) => responses.map(({ text }) => text).join('');
const sum = (proxy, pick) => proxy.reports.reduce((total, report) => total + pick(report), 0);
const dead = async () => ({ url: `http://127.0.0.1:${await freePort()}` });

test('round robin takes the back ends in turn, on kept connections, and the figures add up', async (t) => {
  const servers = await Promise.all([...'abc'].map((name) => backend(t, named(name))));
  const proxy = await startProxy(t, servers);
  assert.equal(texts(await callInTurn(9, proxy.url)), 'abcabcabc');
  assert.deepEqual(
    servers.map(({ opened }) => opened()),
    [1, 1, 1],
  );
  await until(() => sum(proxy, ({ backends }) => backends[2]?.requests ?? 0) === 3 && proxy.totals().served === 9);
  assert.deepEqual([sum(proxy, (r) => r.requests), sum(proxy, (r) => r.errors), proxy.totals().offered], [9, 0, 9]);
  const { latency } = await until(() => proxy.reports.find((report) => report.latency));
  assert.ok(latency.p50 > 0 && latency.p50 <= latency.p90 && latency.p90 <= latency.p99 && latency.p99 <= latency.max);
  await proxy.reporting(({ rate, latency }) => rate === 0 && latency === null);
});

test('least connections passes over a back end that is busy', async (t) => {
  const slow = await holding(t);
  const proxy = await startProxy(t, [slow, await backend(t, named('b'))], { balance: 'least-connections' });
  raw(t, proxy.port, GET);
  await until(() => slow.held.length);
  assert.equal(texts(await callInTurn(4, proxy.url)), 'bbbb');
});

test('a back end is drained only when its last response has ended, and gets nothing new meanwhile', async (t) => {
  const [leaving, staying] = [await holding(t), await backend(t, named('b'))];
  const proxy = await startProxy(t, [leaving, staying]);
  const first = call(proxy.url);
  await until(() => leaving.held.length);
  proxy.route([{ id: '1', url: staying.url }]);
  let drained = false;
  void proxy.drained('0').then(() => (drained = true));
  await proxy.drained('unknown');
  leaving.held[0].write('begun, ');
  assert.equal(texts(await callInTurn(3, proxy.url)), 'bbb');
  await proxy.reporting(({ backends }) => backends[1]?.state === 'draining' && backends[1].inFlight === 1);
  assert.equal(drained, false);
  leaving.held[0].end('ended');
  assert.equal((await first).text, 'begun, ended');
  await until(() => drained && !leaving.sockets.size);
});

test('a back end that is down is taken out, fails no request, and comes back', async (t) => {
  const down = await dead();
  const proxy = await startProxy(t, [down, await backend(t, echo)]);
  const body = 'x'.repeat(300_000);
  assert.equal(texts(await callInTurn(6, proxy.url, { ...POST, body })), body.repeat(6));
  await proxy.reporting(({ backends: [first] }) => first.state === 'out' && first.reason === 'ECONNREFUSED');
  await backend(t, named('back'), { port: new URL(down.url).port });
  await until(async () => (await call(proxy.url)).text === 'back');
  await proxy.reporting(({ backends }) => backends[0].state === 'up');
});

test('five 500s in a row take a back end out; they are passed on, and never retried', async (t) => {
  const sick = await backend(t, (_, response) => response.writeHead(500).end('s'));
  const proxy = await startProxy(t, [sick, await backend(t, named('h'))]);
  assert.equal(texts(await callInTurn(10, proxy.url)), 'shshshshsh');
  await proxy.reporting(({ backends }) => backends[0].reason === 'it answered 500');
  await until(async () => texts(await callInTurn(2, proxy.url)) === 'hh');
  proxy.route([{ id: '0', url: sick.url }]);
  await proxy.drained('1');
  assert.equal((await call(proxy.url)).text, 's');
});

test('a reset on a reused connection is retried, but never for a POST', async (t) => {
  const server = await rawBackend(t, (socket, count) => (count === 1 ? socket.write(OK) : socket.resetAndDestroy()));
  const proxy = await startProxy(t, [server]);
  assert.equal(texts(await callInTurn(8, proxy.url)), 'ok'.repeat(8));

  const dying = await backend(t, (request) => request.socket.destroy());
  const healthy = await backend(t, echo);
  for (const [options, status, reached] of [
    [POST, 502, 0],
    [{ method: 'PATCH', body: 'once' }, 502, 0],
    [{ method: 'PUT', body: 'twice' }, 200, 1],
  ]) {
    const response = await call((await startProxy(t, [dying, healthy])).url, options);
    assert.deepEqual([response.status, healthy.seen.length], [status, reached]);
    if (reached) assert.equal(response.text, 'twice');
  }
});

test('a body too large to keep is not retried, and a deadly request stops at three back ends', async (t) => {
  const die = (request) => request.resume().on('end', () => request.socket.destroy());
  const servers = await Promise.all([1, 2, 3, 4, 5].map(() => backend(t, die)));
  const proxy = await startProxy(t, servers);
  const reached = () => servers.flatMap(({ seen }) => seen).length;
  assert.deepEqual([(await call(proxy.url, { method: 'PUT', body: Buffer.alloc(1e5) })).status, reached()], [502, 1]);
  assert.deepEqual([(await call(proxy.url)).status, reached()], [502, 4]);
});

test('a response that breaks off after the client has seen some of it is not passed off as whole', async (t) => {
  const server = await holding(t);
  const spare = await backend(t, named('spare'));
  const proxy = await startProxy(t, [server, spare]);
  const client = raw(t, proxy.port, GET);
  (await until(() => server.held[0])).write('half');
  await client.hears(/half/);
  server.kill();
  assert.match(await client.all(), /half\r\n$/);
  assert.equal(spare.seen.length, 0);
});

test('the bytes just before an invalid chunk still reach the client', async (t) => {
  const server = await rawBackend(t, (socket) => {
    server.answering = socket;
    socket.write('HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nfirst\r\n');
  });
  const client = raw(t, (await startProxy(t, [server])).port, GET);
  await client.hears(/first/);
  server.answering.write('4\r\nlast\r\nnot a length\r\n');
  assert.match(await client.all(), /last\r\n$/);
});

test('an HTTP/1.0 client sees an error where a response breaks off, also over TLS', async (t) => {
  for (const tls of [undefined, certificate('IP:127.0.0.1')]) {
    const server = await holding(t);
    const { port } = await startProxy(t, [server], { tls });
    const client = (tls ? connectTls : connect)({ host: '127.0.0.1', port, ca: tls?.cert });
    client.write('GET / HTTP/1.0\r\n\r\n');
    (await until(() => server.held[0])).write('half');
    // Node takes a reset for a normal end if it arrives together with data, so all data is read first.
    let text = '';
    client.on('data', (data) => (text += data));
    await until(() => text.endsWith('half'));
    server.kill();
    await assert.rejects(once(client, 'end'), { code: 'ECONNRESET' });
  }
});

test('an HTTP/1.0 client that closes its sending side in a response sees an error too', async (t) => {
  const server = await holding(t);
  const proxy = await startProxy(t, [server]);
  const client = raw(t, proxy.port, 'GET / HTTP/1.0\r\n\r\n');
  (await until(() => server.held[0])).write('half');
  await client.hears(/half/);
  await assert.rejects(once(client.end(), 'end'), { code: 'ECONNRESET' });
  await proxy.reporting(({ connections, backends }) => connections + backends[0].inFlight === 0);
});

test('a reset is not the proper end of a response that states no length', async (t) => {
  const server = await rawBackend(t, (socket) => socket.write('HTTP/1.0 200 OK\r\n\r\nhalf'));
  const client = raw(t, (await startProxy(t, [server])).port, GET);
  await client.hears(/half/);
  for (const socket of server.sockets) socket.resetAndDestroy();
  assert.match(await client.all(), /half\r\n$/);
});

test('a slow client gets all of a response whose back end has since closed its kept connection', async (t) => {
  // The sizes step past what the system buffers, so that for some of them the last bytes wait in the proxy.
  const sizes = Array.from({ length: 12 }, (_, i) => 2 ** 20 + i * 2 ** 19);
  const body = Buffer.alloc(sizes.at(-1));
  const server = await backend(t, ({ url, socket }, response) =>
    response.end(body.subarray(0, Number(url.slice(1))), () => socket.end()),
  );
  const proxy = await startProxy(t, [server]);
  const download = async (size) => {
    const [response] = await once(get(`${proxy.url}/${size}`), 'response');
    let bytes = 0;
    for await (const chunk of response) bytes += await sleep(1, chunk.length);
    return bytes;
  };
  assert.deepEqual(await Promise.all(sizes.map(download)), sizes);
  assert.deepEqual(proxy.outcomes('0').failed, 0);
});

test('a back end that breaks off five responses in a row is reported', async (t) => {
  const server = await holding(t);
  const proxy = await startProxy(t, [server]);
  for (let i = 0; i < 5; i++) {
    const client = raw(t, proxy.port, GET);
    (await until(() => server.held[i])).write('half');
    await client.hears(/half/);
    server.held[i].destroy();
    await client.all();
  }
  assert.equal((await until(() => proxy.faults.get('0'), 'a fault', 10)).reason, 'it closed the connection');
});

test('bad responses give a 502, and bytes after a response never reach the next client', async (t) => {
  let reply;
  const server = await rawBackend(t, (socket) => socket.write(reply));
  const proxy = await startProxy(t, [server]);
  for (reply of [
    'not HTTP\r\n\r\n',
    'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nxyz\r\n',
    'HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: unasked\r\n\r\n',
    `HTTP/1.1 200 OK\r\nX: ${'x'.repeat(70_000)}\r\n\r\n`,
  ]) {
    assert.equal((await call(proxy.url)).status, 502, reply.slice(0, 60));
  }
  for (const extra of [OK.replace('ok', 'no'), 'HTTP/1.1 404 Not', 'junk']) {
    reply = OK + extra;
    assert.equal(texts(await callInTurn(3, proxy.url)), 'okokok');
  }
});

test('a connection on which the back end sends bytes between two requests is not used again', async (t) => {
  const server = await rawBackend(t, (socket) => socket.write(OK));
  const proxy = await startProxy(t, [server]);
  await call(proxy.url);
  const kept = [...server.sockets].find(({ bytesRead }) => bytesRead);
  kept.write(OK.replace('ok', 'no'));
  await until(() => kept.closed, 'the connection to close', 20);
  assert.equal((await call(proxy.url)).text, 'ok');
});

test('502, 503 and 504 name their cause', async (t) => {
  const unreachable = await startProxy(t, [await dead(), await dead()]);
  assert.equal((await call(unreachable.url)).text, '502 Bad Gateway: the back end failed (ECONNREFUSED)\n');
  assert.match(await raw(t, unreachable.port, 'HEAD / HTTP/1.0\r\n\r\n').all(), /^HTTP\/1.1 502[^]*\r\n\r\n$/);

  const { text, headers } = await call((await startProxy(t, [], { waitTimeout: 0.1 })).url);
  assert.deepEqual([text, headers['retry-after']], ['503 Service Unavailable: no back end is ready\n', '1']);

  const silent = await holding(t);
  const proxy = await startProxy(t, [silent], { responseTimeout: 0.2 });
  assert.equal((await call(proxy.url)).text, '504 Gateway Timeout: the back end did not answer in 0.2 s\n');
  await until(() => !silent.sockets.size && sum(proxy, ({ errors }) => errors) === 1);
  const { requestSeconds, ...counts } = proxy.totals();
  assert.deepEqual(counts, { offered: 1, served: 0, failed: 0, milliseconds: 0 });
  assert.ok(requestSeconds >= 0.2);
});

test('requests wait in order for a back end, up to a limit', async (t) => {
  const server = await holding(t);
  const proxy = await startProxy(t, [], { maxWaiting: 3, maxPerBackend: 1, waitTimeout: 60 });
  const clients = [];
  for (const n of [1, 2, 3]) {
    clients.push(raw(t, proxy.port, GET.replace('/', `/${n}`)));
    await proxy.reporting(({ waiting }) => waiting === n);
  }
  assert.match((await call(proxy.url)).text, /^503.*3 requests are waiting/);
  clients[1].destroy();
  await proxy.reporting(({ waiting }) => waiting === 2);
  proxy.route([{ id: 'late', url: server.url }]);
  await proxy.reporting(({ waiting }) => waiting === 1);
  for (const i of [0, 1]) (await until(() => server.held[i])).end(`done ${server.seen[i].url}`);
  await Promise.all([clients[0].hears(/done \/1/), clients[2].hears(/done \/3/)]);
});

test('slow clients and surplus connections are turned away', async (t) => {
  const server = await backend(t, named('ok'));
  const proxy = await startProxy(t, [server], { headerTimeout: 0.3, clientTimeout: 0.3 });
  const dripping = raw(t, proxy.port, 'GET / HTTP/1.1\r\nX: ');
  const drip = setInterval(() => dripping.writable && dripping.write('x'), 20);
  t.after(() => clearInterval(drip));
  const stalled = raw(t, proxy.port, 'POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf');
  for (const client of [dripping, stalled, raw(t, proxy.port)]) assert.match(await client.all(), /^HTTP\/1.1 408/);
  await until(() => !server.sockets.size);

  const small = await startProxy(t, [server], { maxConnections: 1 });
  await raw(t, small.port, GET).hears(/ok$/);
  assert.match((await call(small.url)).text, /^503.*limit of 1 connections/);
});

test('the header timeout applies to each request of a kept connection, and not to the pause before it', async (t) => {
  const proxy = await startProxy(t, [await backend(t, named('ok'))]);
  const client = raw(t, proxy.port, GET);
  await client.hears(/ok$/);
  proxy.configure({ headerTimeout: 0.1, maxHeaderBytes: 2000 });
  await proxy.drained('none');
  await sleep(500);
  assert.match(client.text, /ok$/);
  client.write('GET / HTTP/1.1\r\n');
  assert.match(await client.all(), /okHTTP\/1.1 408/);
});

/** Writes until the stream has taken nothing over five of the proxy's reports, and gives the bytes that it took. */
async function fill(stream, proxy) {
  const chunk = Buffer.alloc(1 << 16);
  let [written, quietFrom] = [0, proxy.reports.length];
  const pump = () => {
    quietFrom = proxy.reports.length;
    do written += chunk.length;
    while (stream.write(chunk) && written < 2e8);
  };
  stream.on('drain', () => written < 2e8 && pump());
  pump();
  await until(() => proxy.reports.length > quietFrom + 5);
  return written;
}

test('the slower side sets the pace, both ways, and a client that never reads is cut off', async (t) => {
  const server = await holding(t);
  const proxy = await startProxy(t, [server]);
  const client = raw(t, proxy.port, 'POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1000000000\r\n\r\n').pause();
  const response = await until(() => server.held[0]);
  for (const stream of [client, response]) assert.ok((await fill(stream, proxy)) < 1e8);
  proxy.configure({ clientTimeout: 0.1 });
  await proxy.reporting(({ connections, backends }) => connections + backends[0].inFlight === 0);
});

test('a client that leaves cancels its request, and does not count against the back end', async (t) => {
  const server = await holding(t);
  const proxy = await startProxy(t, [server]);
  const upload = 'POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf';
  const clients = Array.from({ length: 200 }, (_, i) => raw(t, proxy.port, i % 3 ? GET : upload));
  await until(() => server.held.length === clients.length);
  for (const response of server.held.slice(100)) response.write('begun');
  clients.forEach((client, i) => (i % 2 ? client.destroy() : client.resetAndDestroy()));
  await until(() => !server.sockets.size);
  await proxy.reporting(({ connections, backends: [only] }) => !connections && !only.inFlight && only.state === 'up');
  assert.deepEqual([sum(proxy, ({ aborted }) => aborted), sum(proxy, ({ errors }) => errors)], [200, 0]);
});

test('closing frees the port at once, lets a request in flight finish, and then ends the thread', async (t) => {
  const server = await holding(t);
  const proxy = await startProxy(t, [server]);
  const client = raw(t, proxy.port, GET);
  await until(() => server.held.length);
  const { url } = proxy;
  await proxy.close();
  await assert.rejects(call(url), /ECONNREFUSED/);
  server.held[0].end('finished');
  assert.match(await client.all(), /Connection: close\r\n[^]*finished$/);
  await until(() => !proxy.running, 'the thread to end', 20);
});
