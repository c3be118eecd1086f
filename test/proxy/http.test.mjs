// What a request and its response look like on the other side of the proxy.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import { buffer } from 'node:stream/consumers';
import { test } from 'node:test';
import fc from 'fast-check';
import { WebSocket, WebSocketServer } from 'ws';
import { backend, call, certificate, echo, named, raw, rawBackend, startProxy } from '#support/proxy';
import { sleep, until } from '#support/wait';

async function proxied(t, handler, options) {
  const server = await backend(t, handler);
  return { server, proxy: await startProxy(t, [server], options) };
}

const statuses = (text) => [...text.matchAll(/HTTP\/1\.1 (\d+)/g)].map((match) => Number(match[1]));
const UPGRADE = 'GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n';

test('method, target, Host and repeated headers arrive unchanged, and so does the response', async (t) => {
  const reply = ['Set-Cookie', 'a=1', 'X-Name', 'caf\xe9', 'Set-Cookie', 'b=2', 'X-Forwarded-For', 'seen'];
  const { server, proxy } = await proxied(t, (_, response) => response.writeHead(207, 'Mixed Bag', reply).end());
  const many = Array.from({ length: 80 }, (_, i) => [`x-N${i % 7}`, `v\xff${i}`]).flat();
  const headers = ['Host', 'epcis.example:8443', ...many];
  const path = '//a/../%2e%2E/b;c?EQ_bizStep=x%20y&x=1&x=2';
  const response = await call(proxy.url, { method: 'PATCH', path, headers });
  const [{ method, url, rawHeaders }] = server.seen;
  assert.deepEqual([method, url, server.seen[0].headers.host], ['PATCH', path, headers[1]]);
  const first = rawHeaders.indexOf(many[0]);
  assert.deepEqual(rawHeaders.slice(first, first + many.length), many);
  assert.deepEqual([response.status, response.statusMessage], [207, 'Mixed Bag']);
  assert.deepEqual(response.rawHeaders.slice(0, 6), reply.slice(0, 6));
  assert.equal(response.headers['x-forwarded-for'], 'seen');
});

test('every method that Node parses is passed on by its name', async (t) => {
  const { server, proxy } = await proxied(t, named(''));
  const methods = http.METHODS.filter((method) => method !== 'CONNECT');
  for (const method of methods) await call(proxy.url, { method });
  await call(proxy.url, { method: 'OPTIONS', path: '*' });
  const seen = server.seen.map(({ method, url }) => `${method} ${url}`);
  assert.deepEqual(seen, [...methods.map((method) => `${method} /`), 'OPTIONS *']);
});

test('hop-by-hop headers are dropped both ways, but Connection cannot drop Host or the framing', async (t) => {
  const hop = {
    connection: 'X-Secret, content-length, host, x-forwarded-for',
    'x-secret': '1',
    'keep-alive': 'timeout=9',
    'proxy-connection': 'keep-alive',
    'proxy-authorization': 'Basic eDp5',
    'proxy-authenticate': 'Basic',
    te: 'trailers',
    upgrade: 'other',
  };
  const headers = { ...hop, 'x-kept': '1', 'content-length': 2 };
  const { server, proxy } = await proxied(t, (request, response) => request.pipe(response.writeHead(200, headers)));
  const response = await call(proxy.url, { method: 'POST', headers, body: 'hi' });
  const names = (message) =>
    Object.keys(message.headers).filter((name) => !/^(x-forwarded|date|via|connection)/.test(name));
  assert.deepEqual(names(server.seen[0]), ['host', 'x-kept', 'content-length']);
  assert.deepEqual(names(response), ['x-kept', 'content-length']);
  assert.deepEqual([server.seen[0].headers.connection, response.headers.connection], ['keep-alive', 'keep-alive']);
  assert.equal(response.text, 'hi');
  assert.equal(server.seen[0].headers['x-forwarded-for'], '127.0.0.1');
});

test("X-Forwarded-* tell of the real client, and a client's own count only behind another proxy", async (t) => {
  const claimed = { 'x-forwarded-proto': 'https', 'x-forwarded-host': 'other.example', forwarded: 'for=192.0.2.9' };
  const headers = { host: 'shop.example:81', 'x-forwarded-for': ['192.0.2.1', '192.0.2.2'], ...claimed };
  const common = {
    host: 'shop.example:81',
    connection: 'keep-alive',
    via: '1.1 headroom',
    'x-forwarded-for': '192.0.2.1, 192.0.2.2, 127.0.0.1',
  };
  const real = { 'x-forwarded-proto': 'http', 'x-forwarded-host': 'shop.example:81', 'x-forwarded-port': '81' };
  for (const trustForwarded of [false, true]) {
    const { server, proxy } = await proxied(t, named(''), { trustForwarded });
    await call(proxy.url, { headers });
    assert.deepEqual({ ...server.seen[0].headers }, { ...common, ...(trustForwarded ? claimed : real) });
  }
});

test('a request cannot choose its destination', async (t) => {
  const other = await backend(t, named('other'));
  const { server, proxy } = await proxied(t, named('ours'));
  const host = `127.0.0.1:${other.port}`;
  for (const options of [{ path: `${other.url}/x?y` }, { path: `//${host}/x` }, { headers: { host } }]) {
    assert.equal((await call(proxy.url, options)).text, 'ours');
  }
  assert.deepEqual([server.seen[0].url, server.seen[0].headers.host], ['/x?y', host]);
  assert.match(await raw(t, proxy.port, `CONNECT ${host} HTTP/1.1\r\nHost: ${host}\r\n\r\n`).all(), /^HTTP\/1.1 501/);
  assert.equal(other.opened(), 0);
});

test('malformed and ambiguous requests are refused, and reach no back end', async (t) => {
  const { server, proxy } = await proxied(t, named(''));
  const post = 'POST / HTTP/1.1\r\nHost: a\r\n';
  for (const [status, request] of [
    [400, '\x16\x03\x01 not HTTP\r\n\r\n'],
    [400, 'GET / HTTP/1.1\r\n\r\n'],
    [400, `${post}Host: b\r\n\r\n`],
    [400, `${post}Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n`],
    [400, `${post}Content-Length: 1\r\nContent-Length: 2\r\n\r\nab`],
    [400, `${post}Content-Length: -1\r\n\r\n`],
    [400, `${post}Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n`],
    [400, `${post}Transfer-Encoding: chunked\r\n\r\nxyz\r\n`],
    [400, `${post}X: a\nY: b\r\n\r\n`],
    [400, `${post}X: a\rY: b\r\n\r\n`],
    [400, `${post}X : a\r\n\r\n`],
    [400, 'POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n'],
    [400, 'GET ftp://a/ HTTP/1.1\r\nHost: a\r\n\r\n'],
    [400, 'GET /a\tb HTTP/1.1\r\nHost: a\r\n\r\n'],
    [400, 'PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n'],
    [505, 'GET / HTTP/2.0\r\nHost: a\r\n\r\n'],
    [431, `${post}X: ${'x'.repeat(16_384)}\r\n\r\n`],
  ]) {
    assert.deepEqual(statuses(await raw(t, proxy.port, request).all()), [status], JSON.stringify(request.slice(0, 99)));
  }
  assert.equal(server.seen.length, 0);
  assert.equal((await call(proxy.url, { headers: { x: 'x'.repeat(16_000) } })).status, 200);
});

test('pipelined requests are answered in order, however their bytes are cut up', async (t) => {
  const { proxy } = await proxied(t, async (request, response) => {
    response.end(`<${request.url}:${(await request.toArray()).join('')}>`);
  });
  const message = fc.record({
    body: fc.stringMatching(/^[a-z]{1,40}$/),
    size: fc.constantFrom(1, 200),
    chunked: fc.boolean(),
  });
  const check = async (messages, cuts) => {
    const bodies = messages.map(({ body, size }) => body.repeat(size));
    const frame = (body, chunked) =>
      chunked
        ? `Transfer-Encoding: chunked\r\n\r\n${body.length.toString(16)}\r\n${body}\r\n0\r\n\r\n`
        : `Content-Length: ${body.length}\r\n\r\n${body}`;
    let bytes = bodies
      .map((body, i) => `POST /${i} HTTP/1.1\r\nHost: a\r\n${frame(body, messages[i].chunked)}`)
      .join('');
    const client = raw(t, proxy.port);
    for (const cut of cuts) {
      await new Promise((resolve) => client.write(bytes.slice(0, cut), () => setTimeout(resolve)));
      bytes = bytes.slice(cut);
    }
    client.write(`${bytes}GET /last HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\nGET /ignored HTTP/1.1\r\n\r\n`);
    assert.deepEqual((await client.all()).match(/<.*?>/g), [...bodies.map((body, i) => `</${i}:${body}>`), '</last:>']);
  };
  const cuts = fc.array(fc.integer({ min: 1, max: 90 }), { maxLength: 6 });
  await fc.assert(fc.asyncProperty(fc.array(message, { maxLength: 5 }), cuts, check), { seed: 1, numRuns: 40 });
});

test('a flood of pipelined requests is answered up to a limit, and a bad one after the good', async (t) => {
  const { proxy } = await proxied(t, named(''));
  const get = 'GET / HTTP/1.1\r\nHost: a\r\n\r\n';
  assert.deepEqual(statuses(await raw(t, proxy.port, get.repeat(400)).all()), Array(256).fill(200));
  assert.deepEqual(statuses(await raw(t, proxy.port, `${get}${get}?\r\n`).all()), [200, 200, 400]);
});

test('large responses to many clients at once, fast and slow, each keep their own bytes', async (t) => {
  const bodies = Array.from({ length: 12 }, (_, i) => randomBytes(200_000 + 700_000 * (i % 6)));
  const { proxy } = await proxied(t, (request, response) => {
    const index = Number(request.url.slice(1));
    if (index % 4) response.setHeader('content-length', bodies[index].length);
    response.write(bodies[index], () => response.end());
  });
  const download = async (index, slow) => {
    const [response] = await once(http.get(`${proxy.url}/${index}`), 'response');
    if (slow) await sleep(300);
    assert.ok(bodies[index].equals(await buffer(response)), `response ${index}`);
  };
  const client = async (_, first) => {
    for (let turn = 0; turn < 4; turn++) await download((first + turn) % bodies.length, first % 3 === 0);
  };
  await Promise.all(bodies.map(client));
});

test('HEAD, 204 and 304 have no body, keep their length and keep the connection', async (t) => {
  const { proxy } = await proxied(t, (request, response) => {
    response
      .writeHead(Number(request.url.slice(1)), request.url === '/204' ? {} : { 'content-length': 5 })
      .end('hello');
  });
  const requests = ['HEAD /200', 'GET /304', 'GET /204', 'GET /200'].map(
    (line) => `${line} HTTP/1.1\r\nHost: a\r\n\r\n`,
  );
  const text = await raw(t, proxy.port, requests.join('')).hears(/hello/);
  assert.deepEqual(statuses(text), [200, 304, 204, 200]);
  assert.deepEqual([text.match(/content-length: 5/gi).length, text.match(/hello|chunked/g)], [3, ['hello']]);
});

test('HTTP/1.0 works on either side', async (t) => {
  const old = await startProxy(t, [await rawBackend(t, (socket) => socket.end('HTTP/1.0 200 OK\r\n\r\nto the end'))]);
  assert.equal((await call(old.url)).text, 'to the end');
  const { server, proxy } = await proxied(t, (_, response) => response.write('in ', () => response.end('chunks')));
  assert.match(await raw(t, proxy.port, 'GET / HTTP/1.0\r\n\r\n').all(), /Connection: close\r\n\r\nin chunks$/);
  assert.equal(server.seen[0].headers.host, `127.0.0.1:${proxy.port}`);
});

test('an HTTP/1.0 client that asks for it keeps its connection', async (t) => {
  const { proxy } = await proxied(t, named('ok'));
  const get = 'GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n';
  assert.deepEqual(
    statuses(await raw(t, proxy.port, `${get}${get}GET / HTTP/1.0\r\n\r\n${get}`).all()),
    [200, 200, 200],
  );
});

test('a POST without a body states its length, and the last response of a connection keeps its trailers', async (t) => {
  const { server, proxy } = await proxied(t, (_, response) => {
    response.write('hi');
    response.addTrailers({ sum: 42 });
    response.end();
  });
  const text = await raw(t, proxy.port, 'POST / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n').all();
  assert.match(text, /chunked\r\nConnection: close\r\n\r\n2\r\nhi\r\n0\r\nsum: 42\r\n\r\n$/);
  const [{ headers }] = server.seen;
  assert.deepEqual([headers['content-length'], headers['transfer-encoding']], ['0', undefined]);
});

test('trailers pass both ways', async (t) => {
  const { proxy } = await proxied(t, async (request, response) => {
    response.write((await request.toArray()).join(''));
    response.addTrailers(request.trailers);
    response.end();
  });
  const body = '2\r\nhi\r\n0\r\nsum: 42\r\n\r\n';
  const client = raw(t, proxy.port, `PUT / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n${body}`);
  assert.ok((await client.hears(/42\r\n\r\n/)).endsWith(`\r\n\r\n${body}`));
});

test('it is the back end that says 100 Continue, or refuses the body', async (t) => {
  const { server, proxy } = await proxied(t, echo);
  server.on('checkContinue', (request, response) => {
    if (request.url === '/no') return response.writeHead(413).end();
    response.writeContinue();
    echo(request, response);
  });
  const ask = (path) =>
    raw(t, proxy.port, `POST ${path} HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n`);
  const client = ask('/yes');
  await client.hears(/100 Continue/);
  client.write('body');
  assert.deepEqual(statuses(await client.hears(/body/)), [100, 200]);
  assert.deepEqual(statuses(await ask('/no').all()), [413]);
});

test('an early answer reaches a client that is still sending', async (t) => {
  const { proxy } = await proxied(t, (request, response) =>
    response.writeHead(413).end(request.resume() && 'too large'),
  );
  const head = 'POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9000000\r\n\r\n';
  const client = raw(t, proxy.port, head + 'x'.repeat(8_000_000));
  await client.hears(/^HTTP\/1.1 413[^]*too large/);
  client.write(`${'x'.repeat(1_000_000)}GET / HTTP/1.1\r\nHost: a\r\n\r\n`);
  await client.hears(/too large[^]*too large/);

  const closing = raw(t, proxy.port, head.replace('Host', 'Connection: close\r\nHost')).pause();
  await new Promise((resolve, reject) =>
    closing.write('x'.repeat(9e6), (error) => (error ? reject(error) : resolve())),
  );
  assert.match(await closing.resume().all(), /^HTTP\/1.1 413[^]*too large/);
});

test('server-sent events come as they are written, and outlast the response timeout', async (t) => {
  let stream;
  const open = (_, response) =>
    (stream = response.writeHead(200, { 'content-type': 'text/event-stream' })).flushHeaders();
  const { proxy } = await proxied(t, open);
  const client = raw(t, proxy.port, 'GET / HTTP/1.1\r\nHost: a\r\n\r\n');
  await client.hears(/event-stream/);
  proxy.configure({ responseTimeout: 0.1 });
  const reports = proxy.reports.length;
  await until(() => proxy.reports.length > reports + 10);
  for (const event of ['one', 'two']) {
    stream.write(`data: ${event}\n\n`);
    await client.hears(new RegExp(event));
  }
});

test('a request with a trailer leaves nothing behind for the next one on its connection', async (t) => {
  const { server, proxy } = await proxied(t, named('ok'));
  const put = 'PUT /files/a?v=1 HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\nSum: 1\r\n\r\n';
  const client = raw(t, proxy.port, put);
  await client.hears(/ok/);
  client.write('DELETE /sessions/7 HTTP/1.1\r\nHost: a\r\n\r\n');
  await client.hears(/ok[^]*ok/);
  const seen = server.seen.map(({ method, url }) => `${method} ${url}`);
  assert.deepEqual(seen, ['PUT /files/a?v=1', 'DELETE /sessions/7']);
});

test('an offer of h2c is declined: its body passes, and an error after it is refused', async (t) => {
  const { server, proxy } = await proxied(t, echo, { clientTimeout: 3 });
  const offer =
    'POST / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n';
  await raw(t, proxy.port, `${offer}Content-Length: 4\r\n\r\nbody`).hears(/^HTTP\/1.1 200[^]*body/);
  assert.deepEqual([server.seen[0].headers.upgrade, server.seen[0].headers['http2-settings']], [undefined, undefined]);
  // The newest Node does not report an error in the body of an upgrade, which then only stops coming.
  assert.match(
    await raw(t, proxy.port, `${offer}Transfer-Encoding: chunked\r\n\r\nxyz\r\n`).all(),
    /^HTTP\/1.1 40[08]/,
  );
  assert.match(await raw(t, proxy.port, `${offer}Cookie: ${'x'.repeat(17_000)}\r\n\r\n`).all(), /^HTTP\/1.1 431/);
  assert.equal((await call(proxy.url)).status, 200);
});

test('Via names each hop, and Max-Forwards counts down for OPTIONS and TRACE alone', async (t) => {
  const { server, proxy } = await proxied(t, named(''));
  await raw(t, proxy.port, 'GET / HTTP/1.0\r\nVia: 1.1 edge\r\nMax-Forwards: 0\r\n\r\n').all();
  await call(proxy.url, { method: 'OPTIONS', headers: { 'max-forwards': 1 } });
  const hops = server.seen.map(({ headers }) => `${headers.via}; ${headers['max-forwards']}`);
  assert.deepEqual(hops, ['1.1 edge, 1.0 headroom; 0', '1.1 headroom; 0']);

  const headers = { 'max-forwards': 0, cookie: 'secret', authorization: 'secret', 'x-mine': '1' };
  assert.equal((await call(proxy.url, { method: 'OPTIONS', headers })).status, 200);
  const { text } = await call(`${proxy.url}/a`, { method: 'TRACE', headers });
  assert.match(text, /^TRACE \/a HTTP\/1.1\r\n[^]*x-mine: 1/);
  assert.deepEqual([text.includes('secret'), server.seen.length], [false, 2]);
});

test('a 426 keeps the Upgrade header that says what to upgrade to', async (t) => {
  const { proxy } = await proxied(t, (_, response) =>
    response.writeHead(426, { upgrade: 'TLS/1.3', connection: 'upgrade' }).end(),
  );
  for (const headers of [{}, { connection: 'upgrade', upgrade: 'other' }]) {
    const response = await call(proxy.url, { headers });
    assert.deepEqual([response.status, response.headers.upgrade], [426, 'TLS/1.3']);
    assert.match(response.headers.connection, /upgrade/i);
  }
});

test('early hints, empty values and file names that are not ASCII pass as they are', async (t) => {
  const disposition = 'Content-Disposition: attachment; filename="r\xc3\xa9sum\xc3\xa9"';
  const hints = 'HTTP/1.1 103 Early Hints\r\nLink: </a.css>; rel=preload\r\n\r\n';
  const answer = `${hints}HTTP/1.1 200 Tr\xc3\xa8s bien\r\nContent-Length: 2\r\nX-Empty: \r\n${disposition}\r\n\r\nok`;
  const proxy = await startProxy(t, [await rawBackend(t, (socket) => socket.write(answer, 'latin1'))]);
  const text = await raw(t, proxy.port, 'GET / HTTP/1.1\r\nHost: a\r\n\r\n').hears(/ok$/);
  assert.ok(text.startsWith(`${hints}HTTP/1.1 200 Tr\xc3\xa8s bien\r\nX-Empty: \r\n${disposition}\r\n`), text);
});

test('a back end that says 100 Continue unasked is understood', async (t) => {
  const answer = 'HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok';
  const tls = certificate('IP:127.0.0.1');
  const reply = ({ socket }) => socket.end(answer);
  const servers = [await backend(t, reply), await backend(t, reply, { tls })];
  const proxy = await startProxy(t, servers, { backendTls: { ca: tls.cert } });
  for (const { seen } of servers) {
    const client = raw(t, proxy.port, 'POST / HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: 1\r\n\r\nx');
    assert.deepEqual([statuses(await client.all()), seen.length], [[200], 1]);
  }
});

test('WebSocket messages pass both ways, and a reset of either side ends only the other', async (t) => {
  const { server, proxy } = await proxied(t, named('alive'));
  new WebSocketServer({ server }).on('connection', (socket) => {
    socket.on('error', () => {}).on('message', (data) => socket.send(data));
    socket.send('hello');
  });
  const open = async () => {
    const socket = new WebSocket(proxy.url, 'epcis').on('error', () => {});
    assert.deepEqual([String((await once(socket, 'message'))[0]), socket.protocol], ['hello', 'epcis']);
    return socket;
  };
  const socket = await open();
  const large = randomBytes(5_000_000);
  socket.send(large);
  assert.ok(large.equals((await once(socket, 'message'))[0]));
  socket.close(4000);
  assert.equal((await once(socket, 'close'))[0], 4000);

  (await open())._socket.resetAndDestroy();
  await until(() => !server.sockets.size);
  const closed = once(await open(), 'close');
  for (const each of server.sockets) each.resetAndDestroy();
  await closed;
  assert.equal((await call(proxy.url)).text, 'alive');
});

test('bytes sent ahead of an upgrade pass only if the back end agrees to it', async (t) => {
  const { server, proxy } = await proxied(t, named('declined'));
  const early = 'GET /early HTTP/1.1\r\nHost: a\r\n\r\n';
  assert.deepEqual(statuses(await raw(t, proxy.port, UPGRADE + early).all()), [200]);
  assert.equal(server.seen.length, 1);

  server.on('upgrade', (_, socket) => {
    socket.write('HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nfirst ');
    socket.pipe(socket);
  });
  await raw(t, proxy.port, UPGRADE + early).hears(/first GET \/early/);
  const h2c = UPGRADE.replace('websocket', 'h2c');
  assert.deepEqual(statuses(await raw(t, proxy.port, h2c + h2c).hears(/declined[^]*declined/)), [200, 200]);
});

test('TLS works on either side, and a back end is verified by its own name', async (t) => {
  const [front, back] = [certificate('DNS:shop.example'), certificate('IP:127.0.0.1')];
  const server = await backend(t, echo, { tls: { ...back, ca: front.cert, requestCert: true } });
  const proxy = await startProxy(t, [server], { tls: front, backendTls: { ...front, ca: back.cert } });
  const body = randomBytes(8_000_000);
  const options = { method: 'POST', ca: front.cert, headers: { host: 'shop.example' }, body };
  for (let i = 0; i < 2; i++) assert.ok(body.equals((await call(proxy.url, options)).bytes));
  assert.deepEqual(
    [server.seen[0].headers['x-forwarded-proto'], server.seen[0].headers['x-forwarded-port']],
    ['https', '443'],
  );
  await raw(t, proxy.port, 'GET / HTTP/1.1\r\n\r\n').all();

  const refused = await call((await startProxy(t, [server])).url);
  assert.match(refused.text, /^502.*SELF_SIGNED/);
});
