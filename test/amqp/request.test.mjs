import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import amqp from 'amqplib';
import { consuming, numbers, relay } from '#support/amqp';
import { startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { until } from '#support/wait';

let red, rabbit;
before(async () => ([red, rabbit] = await Promise.all([startNodeRed(), startRabbit()])));
after(async () => {
  await red?.stop();
  await rabbit?.stop();
});

const request = (settings) => ({
  id: 'request',
  type: 'headroom-request',
  broker: 'broker',
  wires: [['replied']],
  ...settings,
});
const requesting = (url, settings) => [{ id: 'broker', type: 'headroom-broker', url }, request(settings)];
const caught = async () => (await red.next('catch')).error.message;
const change = (id, rule, to) => ({ id, type: 'change', rules: [{ t: 'set', pt: 'msg', ...rule }], wires: [[to]] });

/** An RPC server as in RabbitMQ's tutorial, which holds its requests until the test answers them. */
async function server(t, queue) {
  const connection = await amqp.connect(rabbit.url);
  t.after(() => connection.close());
  const channel = await connection.createChannel();
  const requests = [];
  await channel.assertQueue(queue);
  await channel.consume(queue, (message) => requests.push(message), { noAck: true });
  const answer = ({ properties: { replyTo, correlationId } }, body, properties) =>
    channel.sendToQueue(replyTo, Buffer.from(body), { correlationId, ...properties });
  return { answer, received: (count) => until(() => requests.length >= count && requests.splice(0, count)) };
}

test('5,000 requests are in flight at once, and each gets its own reply in any order', async (t) => {
  const { answer, received } = await server(t, 'double');
  await red.deploy(requesting(rabbit.url, { routingKey: 'double' }));
  await red.send('request', ...numbers(5000).map((asked) => ({ payload: asked, asked })));
  for (const message of (await received(5000)).reverse()) {
    answer(message, String(2 * message.content), { contentType: 'application/json', headers: { by: 'test' } });
  }
  const replies = await red.take('replied', 5000);
  for (const { payload, asked } of replies) assert.equal(payload, 2 * asked);
  assert.deepEqual(replies[0].reply.headers, { by: 'test' });
  assert.equal((await red.status('request', /^5000 answered, 0 in flight/)).fill, 'green');
});

test('no reply, no queue, an unreadable reply and a bad request each go to Catch, and a late reply nowhere', async (t) => {
  const { answer, received } = await server(t, 'slow');
  await red.deploy(requesting(rabbit.url, { timeout: 2 }));
  await red.status('request', /^0 answered/);
  await red.send('request', { payload: 'late', topic: 'slow' });
  const [late] = await received(1);
  assert.match(await caught(), /no reply in 2 s/);
  answer(late, 'too late');

  await red.deploy(requesting(rabbit.url, {}));
  await red.send(
    'request',
    { payload: 1, topic: 'slow' },
    { payload: 2, topic: 'slow' },
    { payload: 3, topic: 'nobody' },
  );
  assert.match(await caught(), /there is no queue "nobody"/);
  await red.send('request', { payload: 4, topic: 'slow', amqp: { properties: { userId: 'someone-else' } } });
  assert.match(await caught(), /userId must be/);
  const [first, second] = await received(2);
  answer(first, '{bad', { contentType: 'application/json' });
  assert.match(await caught(), /reply cannot be read/);
  answer(second, 'good');
  answer(second, 'twice');
  await red.status('request', /^1 answered, 3 failed, 0 in flight/);
  assert.deepEqual(
    red.received('replied').map(({ payload }) => payload),
    ['good'],
  );
});

test('a dropped connection fails its requests at once and sends none again; a missing exchange is red', async (t) => {
  const { answer, received } = await server(t, 'cut');
  const network = await relay(t, rabbit.port);
  await red.deploy(requesting(network.url, { routingKey: 'cut', timeout: 600 }));
  await red.send('request', { payload: 'first' });
  await received(1);
  network.down();
  assert.match(await caught(), /connection was lost before the reply came/);
  await red.send('request', { payload: 'second' });
  assert.match(await caught(), /was not sent\. Start the broker/);
  // The status is up to 250 ms behind, and could still show the connection as it was.
  await red.status('request', /^Start the broker/);

  await network.up();
  await red.status('request', /answered/);
  await red.send('request', { payload: 'third' });
  const [third] = await received(1);
  answer(third, third.content);
  assert.equal((await red.next('replied')).payload, 'third');

  await red.deploy(requesting(rabbit.url, { exchange: 'absent' }));
  assert.equal((await red.status('request', /no exchange "absent"/)).fill, 'red');
});

for (const [how, settings, addressed] of [
  ['a publisher set to reply', { destination: 'reply', exchange: 'ignored' }, { p: 'topic', to: 'other', tot: 'str' }],
  ['a publisher that is given the address', {}, { p: 'topic', to: 'amqp.properties.replyTo', tot: 'msg' }],
]) {
  test(`a flow serves a request once, with no function node, through ${how}`, async () => {
    await rabbit.fill('square', 0);
    await red.deploy([
      ...consuming(rabbit.url, { queue: 'square' }, ['work']),
      change('work', { p: 'payload', to: 'payload * payload', tot: 'jsonata' }, 'address'),
      change('address', addressed, 'publisher'),
      { id: 'publisher', type: 'headroom-publisher', broker: 'broker', ...settings, wires: [['ack']] },
      request({ routingKey: 'square' }),
    ]);
    await red.send('request', { payload: 7 });
    assert.equal((await red.next('replied')).payload, 49);
    await red.status('ack', /^1 acked/);
    assert.deepEqual(red.errors(), []);
  });
}
