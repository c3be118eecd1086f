import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Server } from 'socket.io';
import { io } from 'socket.io-client';
import { backend, call, callInTurn, holding, named, startProxy } from '#support/proxy';
import { until } from '#support/wait';

const cookieOf = (response) => response.headers['set-cookie']?.at(-1).split(';')[0];
const textsWith = async (cookie, proxy) =>
  (await callInTurn(4, proxy.url, { headers: { cookie: `a=1; ${cookie}; b=2` } })).map(({ text }) => text).join('');

test('socket.io works over two back ends, by long polling and after its upgrade to WebSocket', async (t) => {
  const servers = [];
  for (const name of 'ab') {
    const server = await backend(t, named(''));
    const sockets = new Server(server);
    sockets.on('connection', (socket) => socket.on('who', (answer) => answer(name)));
    t.after(() => sockets.engine.close());
    servers.push(server);
  }
  const proxy = await startProxy(t, servers, { sticky: 'cookie' });

  const names = new Set();
  for (const upgrade of [false, false, true, true]) {
    const client = io(proxy.url, { upgrade, withCredentials: true, forceNew: true, reconnection: false });
    t.after(() => client.close());
    await until(() => client.connected && client.io.engine.transport.name === (upgrade ? 'websocket' : 'polling'));
    const answers = new Set();
    for (let i = 0; i < 10; i++) answers.add(await client.timeout(20_000).emitWithAck('who'));
    assert.equal(answers.size, 1);
    names.add(...answers);
    client.close();
  }
  assert.equal(names.size, 2);
});

test("the cookie is set once, beside the back end's own, and tells nothing of the back end", async (t) => {
  const server = await backend(t, (_, response) => response.setHeader('set-cookie', 'session=1').end());
  const [one, other, plain] = await Promise.all(
    ['cookie', 'cookie', 'none'].map((sticky) => startProxy(t, [server], { sticky })),
  );
  const first = await call(one.url);
  assert.equal(first.headers['set-cookie'][0], 'session=1');
  assert.match(first.headers['set-cookie'][1], /^headroom-\w+=\w{22}; Path=\/; HttpOnly; SameSite=Lax$/);
  assert.equal(cookieOf(await call(one.url, { headers: { cookie: cookieOf(first) } })), 'session=1');
  assert.equal(cookieOf(await call(plain.url)), 'session=1');
  const [mine, theirs] = [first, await call(other.url)].map((response) => cookieOf(response).split('='));
  assert.ok(mine[0] !== theirs[0] && mine[1] !== theirs[1]);
});

test('a draining or dead back end hands its clients on, and a forged cookie is replaced', async (t) => {
  const servers = await Promise.all([...'abc'].map((name) => backend(t, named(name))));
  const proxy = await startProxy(t, servers, { sticky: 'cookie' });
  const [a, b] = (await callInTurn(2, proxy.url)).map(cookieOf);
  assert.deepEqual([await textsWith(a, proxy), await textsWith(b, proxy)], ['aaaa', 'bbbb']);

  proxy.route(proxy.backends.slice(1));
  await proxy.drained('0');
  servers[1].kill();
  for (const cookie of [a, b, a.replace(/=.*/, '=forged')]) {
    const response = await call(proxy.url, { headers: { cookie } });
    assert.deepEqual([response.text, await textsWith(cookieOf(response), proxy)], ['c', 'cccc']);
  }
});

test('a client waits for its own busy back end, and holds up nobody else', async (t) => {
  const [busy, free] = [await holding(t), await backend(t, named('b'))];
  const proxy = await startProxy(t, [busy, free], { sticky: 'cookie', maxPerBackend: 1, waitTimeout: 60 });
  const first = call(proxy.url);
  (await until(() => busy.held[0])).end();
  const headers = { cookie: cookieOf(await first) };
  const both = Promise.all([call(proxy.url, { headers }), call(proxy.url, { headers })]);
  await until(() => proxy.occupancy().waiting === 1);
  assert.equal((await call(proxy.url)).text, 'b');
  for (const i of [1, 2]) (await until(() => busy.held[i])).end('a');
  assert.equal((await both).map(({ text }) => text).join(''), 'aa');
});
