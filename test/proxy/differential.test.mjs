// Generated conversations, sent to one back end both directly and through the proxy.
// A longer run: PROXY_RUNS=5000 PROXY_SEED=7 node --test test/proxy/differential.test.mjs
import assert from 'node:assert/strict';
import { once } from 'node:events';
import net from 'node:net';
import { test } from 'node:test';
import fc from 'fast-check';
import { backend, call, startProxy } from '#support/proxy';
import { sleep, until } from '#support/wait';

const runs = { seed: Number(process.env.PROXY_SEED ?? 1), numRuns: Number(process.env.PROXY_RUNS ?? 100) };

const chunk = (text, extension = '') => `${text.length.toString(16)}${extension}\r\n${text}\r\n`;
const CHUNKED = 'Transfer-Encoding: chunked\r\n\r\n';

/** The end of a request, from its framing headers on. */
const FRAMINGS = {
  none: () => '\r\n',
  empty: () => 'Content-Length: 0\r\n\r\n',
  sized: (body) => `Content-Length: ${body.length}\r\n\r\n${body}`,
  'leading zeros': (body) => `content-length: 00${body.length}\r\n\r\n${body}`,
  chunked: (body) => `${CHUNKED}${chunk(body.slice(0, 3), ';a=b')}${chunk(body.slice(3))}0\r\n\r\n`,
  'no chunks': () => `${CHUNKED}0\r\n\r\n`,
  trailer: (body) => `Trailer: X-Sum\r\n${CHUNKED}${chunk(body)}0\r\nX-Sum: ${body.length}\r\n\r\n`,
  'undeclared trailer': (body) => `TRANSFER-ENCODING: Chunked\r\n\r\n${chunk(body)}0\r\nX-Sum: 1\r\n\r\n`,
  expecting: (body) => `Expect: 100-continue\r\nContent-Length: ${body.length}\r\n\r\n${body}`,
};
const BROKEN_FRAMINGS = {
  'bad chunk size': (body) => `${CHUNKED}${chunk(body)}xyz\r\n`,
  'short chunk': (body) => `${CHUNKED}2\r\n${body}\r\n0\r\n\r\n`,
  'two lengths': (body) => `Content-Length: 1\r\nContent-Length: ${body.length}\r\n\r\n${body}`,
  'length and chunks': (body) => `Content-Length: 3\r\n${CHUNKED}${chunk(body)}0\r\n\r\n`,
  'signed length': (body) => `Content-Length: +${body.length}\r\n\r\n${body}`,
  'other coding': (body) => `Transfer-Encoding: gzip\r\n\r\n${body}`,
  'space in a name': (body) => `Transfer-Encoding : chunked\r\n\r\n${chunk(body)}0\r\n\r\n`,
  'bare line feed': () => 'X-A: 1\nX-B: 2\r\n\r\n',
  'large header': () => `Cookie: ${'x'.repeat(17_000)}\r\n\r\n`,
};
const OFFERS = {
  none: '',
  h2c: 'Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n',
  websocket: 'Connection: Upgrade\r\nUpgrade: websocket\r\n',
  close: 'Connection: close\r\n',
};

const mostly = (usual, rare) => fc.oneof({ arbitrary: usual, weight: 6 }, { arbitrary: rare, weight: 1 });
const keyOf = (choices) => fc.constantFrom(...Object.keys(choices));

const anyRequest = fc.record({
  method: fc.constantFrom('GET', 'POST', 'PUT', 'DELETE', 'PATCH', 'HEAD', 'OPTIONS'),
  query: fc.constantFrom('', '?v=1', '/%2e%2E//;x?a=%20&a'),
  version: mostly(fc.constant('1.1'), fc.constant('1.0')),
  framing: mostly(keyOf(FRAMINGS), keyOf(BROKEN_FRAMINGS)),
  offer: mostly(fc.constant('none'), keyOf(OFFERS)),
  body: fc.constantFrom('hello', 'GET /smuggled HTTP/1.1\r\nHost: a\r\n\r\n', 'y'.repeat(70_000)),
  answer: fc.constantFrom('sized', 'chunked', 'late', 'large', 'closing', '204', '304', '404'),
});
const anyConversation = fc.record({
  requests: fc.array(anyRequest, { minLength: 1, maxLength: 6 }),
  cuts: fc.array(fc.integer({ min: 1, max: 200 }), { maxLength: 4 }),
  /** The client leaves after its last cut. */
  abort: mostly(fc.constant(undefined), fc.constantFrom('destroy', 'resetAndDestroy', 'end')),
});

function textOf({ method, query, version, framing, offer, body, answer }, id) {
  const ending = (FRAMINGS[framing] ?? BROKEN_FRAMINGS[framing])(body);
  const headers = `Host: a\r\nX-Id: ${id}\r\nX-Answer: ${answer}\r\n${OFFERS[offer]}`;
  return `${method} /${id}${query} HTTP/${version}\r\n${headers}${ending}`;
}

/** Notes each request that comes whole, and answers with its id in the head and the body. */
function recordInto(seen) {
  return (request, response) => {
    const { method, url, headers } = request;
    const { 'x-id': id, 'x-answer': answer } = headers;
    let body = '';
    request.setEncoding('latin1').on('data', (text) => (body += text));
    request.on('end', async () => {
      seen.push({ id, method, url, body, sum: request.trailers['x-sum'] });
      if (answer === 'late') await sleep(5);
      const text = `<${id}>${'z'.repeat(answer === 'large' ? 200_000 : 0)}</${id}>`;
      if (answer !== 'chunked' && answer !== '204') response.setHeader('content-length', text.length);
      if (answer === 'closing') response.setHeader('connection', 'close');
      response.writeHead(Number(answer) || 200, { 'x-id': id }).end(text);
    });
  };
}

/** Sends the bytes in pieces, and gives all that came back before the connection closed. */
async function converse(port, bytes, { cuts = [], abort } = {}) {
  const socket = net.connect(port, '127.0.0.1').setNoDelay().setEncoding('latin1');
  let text = '';
  socket.on('data', (data) => (text += data)).on('error', () => {});
  await once(socket, 'connect');
  for (const cut of cuts) {
    socket.write(bytes.slice(0, cut), 'latin1');
    bytes = bytes.slice(cut);
    await sleep(1);
  }
  if (abort) socket[socket.writable ? abort : 'destroy']();
  else socket.write(bytes, 'latin1');
  await until(
    () => socket.closed,
    () => `the connection to close after ${JSON.stringify(text.slice(-300))}`,
  );
  return text;
}

function responsesIn(text) {
  return text
    .split(/(?=HTTP\/1\.1 \d{3} )/)
    .filter((part) => /^HTTP\/1\.1 [2-5]/.test(part))
    .map((part) => ({
      status: Number(part.slice(9, 12)),
      id: /^x-id: (.*)\r$/m.exec(part)?.[1],
      marks: part.match(/<\/?[\d.]+>/g) ?? [],
    }));
}

test('through the proxy a back end sees what it would see directly, or the client is refused', async (t) => {
  const [seenDirectly, seenThrough] = [[], []];
  const direct = await backend(t, recordInto(seenDirectly));
  const proxy = await startProxy(t, [await backend(t, recordInto(seenThrough))], { clientTimeout: 10 });
  const counts = { conversations: 0, answered: 0, refused: 0 };

  async function compare({ requests, ...delivery }) {
    const prefix = `${counts.conversations++}.`;
    const last = { method: 'GET', query: '', version: '1.1', framing: 'none', offer: 'close', answer: 'sized' };
    const sent = [...requests, last].map((request, index) => ({ ...request, id: prefix + index }));
    const bytes = sent.map((request) => textOf(request, request.id)).join('');
    const responses = responsesIn(await converse(proxy.port, bytes, delivery));

    // Node drops what follows a declined offer in the same read, so the direct requests go alone and without theirs.
    const alone = (request) => textOf({ ...request, offer: 'close', answer: '204' }, request.id);
    await Promise.all(sent.map((request) => converse(direct.port, alone(request))));
    const ours = (seen) => seen.filter(({ id }) => id?.startsWith(prefix));
    const expected = sent.map(({ id }) => seenDirectly.find((request) => request.id === id));
    const arrived = ours(seenThrough);
    assert.deepEqual(arrived, expected.slice(0, arrived.length));

    responses.forEach(({ status, id, marks }, index) => {
      const request = sent[index];
      if (id === undefined) {
        const wellFormed = request.framing in FRAMINGS && request.version === '1.1';
        assert.ok(status >= 400 && status < 500 && !wellFormed, `${status} for ${request.id}`);
        assert.equal(index, responses.length - 1);
        return counts.refused++;
      }
      assert.deepEqual([id, status], [request.id, Number(request.answer) || 200]);
      const bodiless = request.method === 'HEAD' || status === 204 || status === 304;
      if (!delivery.abort) assert.deepEqual(marks, bodiless ? [] : [`<${id}>`, `</${id}>`]);
      counts.answered++;
    });

    if (delivery.abort) return;
    const endsConnection = ({ version, offer, framing }) =>
      version === '1.0' || offer !== 'none' || framing in BROKEN_FRAMINGS;
    assert.ok(responses.length > sent.findIndex(endsConnection), 'a request got no answer');
    assert.equal(arrived.length, responses.filter(({ id }) => id).length);
  }

  const atOnce = (conversations) => Promise.all(conversations.map(compare)).then(() => {});
  await fc.assert(fc.asyncProperty(fc.array(anyConversation, { minLength: 1, maxLength: 3 }), atOnce), runs);

  assert.ok(counts.answered > runs.numRuns && counts.refused > runs.numRuns / 10, JSON.stringify(counts));
  assert.deepEqual(proxy.failures, []);
  assert.ok(seenThrough.every(({ id }) => id));
  assert.equal((await call(proxy.url, { headers: { 'x-id': 'after' } })).status, 200);
  await proxy.reporting(({ connections, waiting, backends }) => connections + waiting + backends[0].inFlight === 0);
});
