// What a flow sees of a message, and what a publisher makes of it again.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { deflateSync, gzipSync } from 'node:zlib';
import { consuming, relay, script } from '#support/amqp';
import { startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';

let red, rabbit;
before(async () => ([red, rabbit] = await Promise.all([startNodeRed(), startRabbit()])));
after(async () => {
  await red?.stop();
  await rabbit?.stop();
});

const JSON_TYPE = { contentType: 'application/json' };
const BIG = '{ "id":1234567890123456789, "price":10.0 }';
let moves = 0;

/** Moves messages through consumer → `work` → publisher → ack. The publisher's is a second wire, so it gets a clone. */
async function move(messages, { work = 'return msg;', url = rabbit.url } = {}) {
  const [from, to] = [`from-${++moves}`, `to-${moves}`];
  await rabbit.withChannel(async (channel) => {
    await Promise.all([from, to].map((queue) => channel.assertQueue(queue)));
    for (const [body, properties] of messages) channel.sendToQueue(from, Buffer.from(body), properties);
    await channel.waitForConfirms();
  });
  await red.deploy([
    ...consuming(url, { queue: from }, ['got', 'work']),
    script('work', work, ['publisher']),
    { id: 'publisher', type: 'headroom-publisher', broker: 'broker', routingKey: to, wires: [['ack']] },
  ]);
  return { seen: await red.take('got', messages.length), arrived: await rabbit.take(to, messages.length) };
}

test('an untouched message is passed on byte for byte, and the flow sees what it means', async () => {
  const binary = Buffer.from([0, 255, 128]);
  const cases = [
    [BIG, JSON_TYPE, { id: '1234567890123456789', price: 10 }],
    ['\uFEFF{"a": 1}', JSON_TYPE, { a: 1 }],
    ['"text"', JSON_TYPE, 'text'],
    ['null', JSON_TYPE, null],
    [Buffer.from('hi', 'utf16le'), { contentType: 'text/plain; charset=utf-16le' }, 'hi'],
    [Buffer.from('\uFEFF[1]', 'utf16le').swap16(), { contentType: 'application/json;charset=UTF-16' }, [1]],
    [Buffer.from('café', 'latin1'), { contentType: 'text/csv; charset="ISO-8859-1"' }, 'café'],
    [Buffer.from('café', 'latin1'), { contentType: 'text/plain', contentEncoding: 'ISO-8859-1' }, 'café'],
    ['unlabelled', {}, 'unlabelled'],
    ['', {}, ''],
    [binary, {}, binary],
    [binary, { ...JSON_TYPE, contentEncoding: 'br' }, binary],
    [gzipSync(BIG), { ...JSON_TYPE, contentEncoding: 'gzip' }, { id: '1234567890123456789', price: 10 }],
    [deflateSync('żółć'), { contentType: 'text/plain', contentEncoding: 'deflate' }, 'żółć'],
    [gzipSync('spring'), { contentType: 'text/plain', contentEncoding: 'gzip:UTF-8' }, 'spring'],
    [gzipSync(binary), { contentType: 'image/png', contentEncoding: 'gzip' }, binary],
  ];
  const { seen, arrived } = await move(cases);
  for (const [index, [body, { contentType, contentEncoding }, payload]] of cases.entries()) {
    const { content, properties } = arrived[index];
    assert.deepEqual(seen[index].payload, payload);
    assert.deepEqual(
      [content, properties.contentType, properties.contentEncoding],
      [Buffer.from(body), contentType, contentEncoding],
    );
  }
});

test('a changed message keeps its large numbers, and gets labels that are true', async () => {
  const work = `
    if (Buffer.isBuffer(msg.payload)) msg.payload[0] = 9;
    else if (typeof msg.payload === 'string') msg.payload += '!';
    else msg.payload.price = 11;
    return msg;`;
  const { arrived } = await move(
    [
      [gzipSync(BIG), { contentType: 'application/vnd.shop+json', contentEncoding: 'gzip' }],
      [Buffer.from('hi', 'utf16le'), { contentType: 'text/csv; charset=utf-16le' }],
      [gzipSync(Buffer.from([1, 2])), { contentType: 'image/png', contentEncoding: 'gzip' }],
    ],
    { work },
  );
  assert.deepEqual(
    arrived.map(({ content, properties }) => [String(content), properties.contentType, properties.contentEncoding]),
    [
      ['{"id":1234567890123456789,"price":11}', 'application/vnd.shop+json', undefined],
      ['hi!', 'text/csv; charset=utf-8', undefined],
      ['\x09\x02', 'image/png', undefined],
    ],
  );
});

test('headers keep their values and their types on the wire, beside one that the flow adds', async (t) => {
  const typed = (type, value) => ({ '!': type, value });
  const headers = {
    trace: typed('int64', 1234567890123456789n),
    long: typed('int64', 5),
    int: typed('int32', 5),
    whole: typed('double', 10),
    single: typed('float', 0.5),
    when: typed('timestamp', 1700000000),
    list: [typed('uint16', 7), { deep: typed('int64', -(2n ** 63n)) }],
    bytes: Buffer.from([255]),
  };
  const onTheWire = [
    ['trace', 'l', '112210f47de98115'],
    ['long', 'l', '0000000000000005'],
    ['int', 'I', '00000005'],
    ['whole', 'd', '4024000000000000'],
    ['single', 'f', '3f000000'],
    ['when', 'T', '000000006553f100'],
    ['list', 'A', '00000016750007'],
    ['deep', 'l', '8000000000000000'],
    ['bytes', 'x', '00000001ff'],
    ['added', 'l', '1000000000000001'],
  ];
  const network = await relay(t, rabbit.port, { record: true });
  const work = 'msg.amqp.properties.headers.added = 2n ** 60n + 1n; return msg;';
  const properties = { headers, messageId: 'm', priority: 2, timestamp: 7, userId: 'guest' };
  const { seen, arrived } = await move([['x', properties]], { work, url: network.url });

  const { trace, long, whole, list } = seen[0].amqp.properties.headers;
  assert.deepEqual([trace, long, whole, list], ['1234567890123456789', 5, 10, [7, { deep: '-9223372036854775808' }]]);
  const sent = Buffer.concat(network.sent);
  for (const [name, tag, hex] of onTheWire) {
    assert.ok(sent.includes(Buffer.concat([Buffer.from(name + tag), Buffer.from(hex, 'hex')])), name);
  }
  const { messageId, priority, timestamp, userId } = arrived[0].properties;
  assert.deepEqual([messageId, priority, timestamp, userId], ['m', 2, 7, undefined]);
});

test('a CC header that is passed on routes nothing again, and one that the flow sets does', async () => {
  await Promise.all(['copies', 'own-copies'].map((queue) => rabbit.fill(queue, 0)));
  const work = "if (msg.payload === 'own') msg.amqp.properties.headers.CC = 'own-copies'; return msg;";
  const messages = ['passed', 'own'].map((body) => [body, { CC: 'copies' }]);
  const { arrived } = await move(messages, { work });
  assert.equal(arrived[0].properties.headers.CC, undefined);
  assert.deepEqual([await rabbit.ready('copies'), await rabbit.ready('own-copies')], [2, 1]);
});

test('a body that inflates past the limit, or is no gzip, goes to Catch and holds up no other', async () => {
  const bodies = [gzipSync(Buffer.alloc(65 * 2 ** 20)), 'plain', gzipSync('good')];
  await rabbit.fill('inflating', 3, { body: (index) => bodies[index], properties: { contentEncoding: 'gzip' } });
  await red.deploy(consuming(rabbit.url, { queue: 'inflating' }, ['ack', 'got']));
  assert.equal((await red.next('got')).payload, 'good');
  const [tooLarge, invalid] = await red.take('catch', 2);
  assert.match(tooLarge.error.message, /inflates to more than 16 MB/);
  assert.match(invalid.error.message, /not valid gzip/);
});
