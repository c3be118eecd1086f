import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { HeaderScanner } from '#src/amqp/header-scanner';
import { exactMessage, readQueueMessage } from '#src/amqp/incoming';
import { readJson, stringifyJson } from '#src/amqp/json';
import { outgoingOf } from '#src/amqp/outgoing';

const parseJson = (text) => readJson(text).value;
const readMessage = (message, format) => readQueueMessage(exactMessage(message), format);
const seeded = { seed: 10, numRuns: 300 };
const options = { destination: 'queue', routingKey: 'q', slashesToDots: false, persistent: true };

test('JSON without large numbers is read and written as the language does', () => {
  const small = fc.jsonValue().filter((value) => !/[^\d."]\d{16}|^\d{16}/.test(JSON.stringify(value)));
  fc.assert(
    fc.property(small, (value) => {
      const text = JSON.stringify(value);
      assert.deepEqual(parseJson(text), JSON.parse(text));
      assert.equal(stringifyJson(parseJson(text), text), text);
    }),
    seeded,
  );
});

test('any whole number keeps its digits, and is a number again when its object is written back', () => {
  fc.assert(
    fc.property(fc.bigInt({ min: -(10n ** 30n), max: 10n ** 30n }), fc.string(), (id, note) => {
      const text = `{"id":${id},"id_str":"${id}","note":${JSON.stringify(`${note}\\" ${id}`)},"all":[${id},1.5]}`;
      const value = parseJson(text);
      assert.equal(value.id, Number.isSafeInteger(Number(id)) ? Number(id) : String(id));
      assert.equal(stringifyJson(value, text), text);
      assert.equal(stringifyJson([id]), `[${id}]`);
    }),
    seeded,
  );
  assert.deepEqual(parseJson('[9007199254740991, 9007199254740993.0, 1e400, 1e21, 0.30000000000000004]'), [
    9007199254740991,
    '9007199254740993.0',
    '1e400',
    1e21,
    0.30000000000000004,
  ]);
  assert.throws(() => parseJson('{12345678901234567890: 1}'), SyntaxError);
});

test('JSON that is parsed in pieces gives the same value, or fails too, wherever it is cut', async () => {
  const { text: json } = fc.letrec((tie) => ({
    text: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom('0', '-1.5e3', '12345678901234567890', '1e999', 'null', '"],{\\""', '"\\\\"'),
      fc.array(tie('text'), { maxLength: 4 }).map((items) => `[${items.join(' ,')}]`),
      fc.array(tie('member'), { maxLength: 4 }).map((members) => `{ ${members.join(', ')}}`),
    ),
    member: fc
      .tuple(fc.constantFrom('a', 'b', '1', '0', '__proto__', '\\u0061', ',\\"'), tie('text'))
      .map(([key, value]) => `"${key}":${value}`),
  }));
  const damage = fc.option(fc.tuple(fc.nat(), fc.nat(1), fc.constantFrom('', ...',[]{}":')), { freq: 2 });
  const outcome = async (text, length) => {
    try {
      return JSON.stringify((await readJson(text, length)).value);
    } catch {
      return 'refused';
    }
  };
  await fc.assert(
    fc.asyncProperty(json, damage, fc.integer({ min: 1, max: 20 }), async (whole, change, length) => {
      const text = change ? [...whole].toSpliced(change[0] % whole.length, change[1], change[2]).join('') : whole;
      const expected = await outcome(text, Infinity);
      assert.equal(await outcome(text, length), expected);
      if (expected !== 'refused') JSON.parse(text);
      else assert.throws(() => JSON.parse(text));
    }),
    { ...seeded, numRuns: 1500 },
  );
  for (const text of ['[ ,1]', '{,"a":1}', '[1,]', '[1,,2]', '[1],2']) assert.equal(await outcome(text, 1), 'refused');
  await assert.rejects(readJson(`${'[1,'.repeat(1001)}1${']'.repeat(1001)}`, 500), /nested more than 1000/);
});

test('the event loop turns while long JSON is parsed', async () => {
  const content = Buffer.from(`[${'{"id":1234567890123456789},'.repeat(100_000)}0]`);
  let hasTurned = false;
  setImmediate(() => (hasTurned = true));
  const { payload } = await readQueueMessage({ content, properties: {} }, 'json');
  assert.deepEqual([hasTurned, payload.length, payload[99_999]], [true, 100_001, { id: '1234567890123456789' }]);
});

test('whatever is read goes out again byte for byte, under the same labels', async () => {
  const content = fc.oneof(
    fc.uint8Array(),
    fc.json(),
    fc.string({ unit: 'grapheme' }).map((text) => `\uFEFF${text}`),
  );
  const types = [undefined, 'text/plain', 'text/plain; charset=utf-16le', 'text/csv;charset="latin1"', 'image/png'];
  const labels = fc.record({
    contentType: fc.constantFrom(...types, 'text/plain; charset=unheard-of'),
    contentEncoding: fc.constantFrom(undefined, 'UTF-8', 'br', 'identity'),
  });
  await fc.assert(
    fc.asyncProperty(content, labels, async (body, properties) => {
      const message = { content: Buffer.from(body), properties, fields: {} };
      const { payload, ...amqp } = await readMessage(message, 'auto');
      const sent = outgoingOf({ payload, amqp: { token: 1, ...amqp } }, options);
      assert.deepEqual(Buffer.from(sent.content), message.content);
      assert.equal(sent.properties.contentType, properties.contentType);
      assert.equal(sent.properties.contentEncoding, properties.contentEncoding);
    }),
    seeded,
  );
});

test('a header that amqplib may have rounded is refused when its bytes are not known', () => {
  const message = { content: Buffer.alloc(0), properties: { headers: { ids: [2 ** 60] } }, fields: {} };
  assert.throws(() => readMessage(message, 'auto'), /cannot read a header above 2⁵³ exactly/);
});

const sized = (bytes) => Buffer.concat([Buffer.from([0, 0, bytes.length >> 8, bytes.length & 255]), bytes]);
const frame = (type, channel, ...parts) =>
  Buffer.concat([
    Buffer.from([type, 0, channel]),
    sized(Buffer.concat(parts.map((part) => Buffer.from(part)))),
    Buffer.from([0xce]),
  ]);
const framesOf = ({ channel, table, body }, tag) => [
  frame(1, channel, [0, 60, 0, 60, 1], 'c', [0, 0, 0, 0, 0, 0, 0, tag, 0, 0, 0]),
  frame(8, 0),
  frame(2, channel, Buffer.alloc(12), [0xa0, 0, 3], 'a/b', sized(Buffer.from(table))),
  frame(3, channel, body),
];

test('header tables are found however the stream is cut into chunks', () => {
  const delivery = fc.record({
    channel: fc.integer({ min: 1, max: 3 }),
    table: fc.uint8Array({ minLength: 1 }),
    body: fc.uint8Array({ maxLength: 600, size: 'max' }),
  });
  const cuts = fc.array(fc.integer({ min: 1, max: 300 }), { minLength: 1 });
  fc.assert(
    fc.property(fc.array(delivery), cuts, (deliveries, lengths) => {
      const [stream, scanner] = [Buffer.concat(deliveries.flatMap(framesOf)), new HeaderScanner()];
      for (let at = 0, cut = 0; at < stream.length; cut++) {
        scanner.scan(stream.subarray(at, (at += lengths[cut % lengths.length])));
      }
      deliveries.forEach(({ table }, tag) => assert.deepEqual(scanner.take('c', tag), Buffer.from(table)));
    }),
    seeded,
  );
});

test('a table that nobody took is not given to a later message with the same tags', () => {
  const scanner = new HeaderScanner();
  scanner.scan(Buffer.concat(framesOf({ channel: 1, table: 'stale', body: '' }, 1)));
  scanner.scan(Buffer.concat(framesOf({ channel: 2, table: '', body: '' }, 1)));
  assert.equal(scanner.take('c', 1), undefined);
});

test('a scanner that is out of step says so', () => {
  assert.throws(() => new HeaderScanner().scan(frame(1, 1, 'text').fill(0, 11)), /does not end/);
});

test('a label that the flow sets on a delivery is kept', async () => {
  const message = { content: Buffer.from('a,b'), properties: { contentType: 'text/csv' }, fields: {} };
  const { properties, original } = await readMessage(message, 'auto');
  properties.contentType = 'application/json';
  const sent = outgoingOf({ payload: '["a", "b"]', amqp: { token: 1, properties, original } }, options);
  assert.deepEqual([String(sent.content), sent.properties.contentType], ['["a", "b"]', 'application/json']);
});
