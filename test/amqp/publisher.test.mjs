// A publisher whose broker is there: a message that cannot move stops no other, and says why.
import assert from 'node:assert/strict';
import { after, afterEach, before, test } from 'node:test';
import { numbers, publishing, relay } from '#support/amqp';
import { act, outboxOf } from '#support/disk';
import { startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';

let red, rabbit;
before(async () => {
  [red, rabbit] = await Promise.all([
    startNodeRed(),
    startRabbit({ config: 'max_message_size = 1000000', management: true }),
  ]);
});
after(async () => {
  await red?.stop();
  await rabbit?.stop();
});

/** Deletes what the broker has refused, which would follow the publisher into the next test. */
afterEach(async () => {
  for (const { id } of (await outboxOf(red)).groups) await act(red, 'discard', { id });
});

const caught = async () => (await red.next('catch')).error.message;
const bodies = (messages) => messages.map(({ content }) => Number(content));
const declare = (exchange, queue, key) =>
  rabbit.withChannel(async (channel) => {
    await channel.assertExchange(exchange, 'topic');
    await channel.assertQueue(queue);
    await channel.bindQueue(queue, exchange, key);
  });

test('among 1,000 good messages each bad one fails or waits alone, and no good one is lost, doubled or overtaken', async () => {
  const circular = {};
  circular.self = circular;
  const withProperties = (properties) => ({ payload: 'bad', amqp: { properties } });
  const bad = [
    [withProperties({ headers: { level: NaN } }), /headers\.level is NaN/],
    [withProperties({ headers: { deep: [{ '!': 'float', value: 1e300 }] } }), /headers\.deep is Infinity/],
    [withProperties({ headers: circular }), /circular/],
    [withProperties({ headers: { large: 'x'.repeat(200_000) } }), /cannot be encoded/],
    [withProperties({ headers: { odd: { '!': 'unheard-of', value: 1 } } }), /cannot be encoded/],
    [withProperties({ expiration: -1 }), /expiration must be a whole number/],
    [withProperties({ userId: 'someone-else' }), /refused it: .*user_id/],
    [{ payload: 'x'.repeat(1_100_000) }, /refused it: message size/],
    [{ payload: circular }, /cannot be written as JSON/],
    [{}, /msg\.payload is missing/],
  ];
  await rabbit.fill('mixed', 0);
  await red.deploy(publishing(rabbit.url, { routingKey: 'mixed' }));
  const messages = numbers(1000).flatMap((payload) => [
    { payload },
    ...(payload % 100 === 50 ? [bad[(payload - 50) / 100][0]] : []),
  ]);
  await red.send('publisher', ...messages);

  await red.take('confirmed', 1000);
  const errors = (await red.take('catch', bad.length)).map(({ error }) => error.message);
  for (const [, pattern] of bad)
    assert.ok(
      errors.some((text) => pattern.test(text)),
      `${pattern} in ${errors.join('\n')}`,
    );
  await red.logged(/is NaN.*1 not published so far/);
  assert.equal(await rabbit.ready('mixed'), 1000);
  assert.deepEqual(bodies(await rabbit.take('mixed', 1000)), numbers(1000));
  assert.equal((await red.status('publisher', /^2 waiting: Check the message/)).fill, 'red');
  for (const { id } of (await outboxOf(red)).groups)
    assert.deepEqual(await act(red, 'discard', { id }), { deleted: 1 });
  assert.equal((await red.status('publisher', /^1000 confirmed, 8 failed$/)).fill, 'green');
});

test('a message that the broker refuses without warning is found among those in flight', async () => {
  await declare('guarded', 'guarded', '#');
  await rabbit.api('PUT', 'users/limited', { password: 'secret', tags: '' });
  await rabbit.api('PUT', 'permissions/%2F/limited', { configure: '', write: '^guarded$', read: '' });
  await rabbit.api('PUT', 'topic-permissions/%2F/limited', { exchange: 'guarded', write: '^open', read: '' });
  await red.deploy(publishing(rabbit.url.replace('//', '//limited:secret@'), { exchange: 'guarded' }));
  await red.send('publisher', ...numbers(40).map((payload) => ({ payload, topic: payload === 20 ? 'shut' : 'open' })));
  assert.equal((await red.next('catch')).payload, 20);
  const confirmed = await red.take('confirmed', 39);
  assert.deepEqual(
    confirmed.map(({ payload }) => payload),
    numbers(40).toSpliced(20, 1),
  );
  assert.doesNotMatch(red.log, /limited|secret/);
});

test('messages that have waited out an outage wait for the right to write, whatever the exchange is called', async (t) => {
  const allow = (write) => rabbit.api('PUT', 'permissions/%2F/gateway', { configure: '', write, read: '' });
  await declare('amq.topic', 'readings', 'reading');
  await rabbit.api('PUT', 'users/gateway', { password: 'secret', tags: '' });
  await allow('');
  const network = await relay(t, rabbit.port);
  network.down();
  await red.deploy(publishing(network.url.replace('//', '//gateway:secret@'), { exchange: 'amq.topic' }));
  await red.send('publisher', ...numbers(5).map((payload) => ({ payload, topic: 'reading' })));
  await red.status('publisher', /^5 waiting: Start/);
  await network.up();
  await red.status('publisher', /^5 waiting: Check the user's write permission/, 20);
  await allow('.*');
  assert.deepEqual(bodies(await rabbit.take('readings', 5)), numbers(5));
});

test('a message just over the size limit, after one just under it, doubles none of its neighbours', async () => {
  await rabbit.fill('sized', 0);
  await red.deploy(publishing(rabbit.url, { routingKey: 'sized' }));
  const sizes = { 0: 900_000, 150: 1_100_000 };
  await red.send('publisher', ...numbers(300).map((number) => ({ payload: `${number}`.padEnd(sizes[number]) })));
  assert.match(await caught(), /refused it: message size/);
  await red.take('confirmed', 299);
  assert.equal(await rabbit.ready('sized'), 299);
});

test('a message may live for a year', async () => {
  const expiration = String(365 * 86_400_000);
  await rabbit.fill('lasting', 0);
  await red.deploy(publishing(rabbit.url, { routingKey: 'lasting' }));
  await red.send('publisher', { payload: 1, amqp: { properties: { expiration } } });
  assert.equal((await rabbit.take('lasting', 1, 20))[0].properties.expiration, expiration);
});

test('a missing exchange is red before any message, and messages wait until it is created', async () => {
  await red.deploy(publishing(rabbit.url, { exchange: 'late', routingKey: 'key' }));
  assert.equal((await red.status('publisher', /^Create the exchange.*"late"/)).fill, 'red');
  await red.send('publisher', { payload: 1 }, { payload: 2 });
  assert.match(await caught(), /no exchange "late". The message waits/);
  await declare('late', 'late', 'key');
  await red.take('confirmed', 2);

  await rabbit.withChannel((channel) => channel.deleteExchange('late'));
  await red.send('publisher', { payload: 3 });
  await red.status('publisher', /^1 waiting: Create the exchange/);
  await declare('late', 'late', 'key');
  assert.deepEqual(bodies(await rabbit.take('late', 3)), [1, 2, 3]);
});

test('messages for a full queue wait, and its exchange goes on serving other keys and queues', async () => {
  await rabbit.fill('short', 2, { declare: { maxLength: 2, overflow: 'reject-publish' } });
  await declare('shared', 'audit', '#');
  await rabbit.withChannel((channel) => channel.bindQueue('short', 'shared', 'short'));
  await red.deploy(publishing(rabbit.url, { exchange: 'shared' }));
  const began = performance.now();
  await red.send('publisher', { payload: 2, topic: 'short' });
  await red.status('publisher', /^1 waiting: .*the queue is full/);
  await red.send(
    'publisher',
    { payload: 3, topic: 'short' },
    ...numbers(50, 100).map((payload) => ({ payload, topic: 'other' })),
  );
  await red.take('confirmed', 50);
  // The pauses between tries double from 2 s, and only the first message of the key is tried.
  const copies = (await rabbit.ready('audit')) - 50;
  assert.ok(copies <= Math.log2(2 + (performance.now() - began) / 1000), `${copies} copies`);

  assert.deepEqual(bodies(await rabbit.take('short', 2)), [0, 1]);
  await act(red, 'resend');
  assert.deepEqual(bodies(await rabbit.take('short', 2)), [2, 3]);
  await red.take('confirmed', 2);
});

test('without Connect on deploy it connects at its first message, or when its outbox holds one', async (t) => {
  const network = await relay(t, rabbit.port);
  const flow = publishing(network.url, { routingKey: 'lazy', autoStart: false });
  await red.deploy(flow);
  await red.status('publisher', /^connects at the first message$/);
  assert.equal(network.sockets.size, 0);
  await red.send('publisher', { payload: 1 });
  await red.status('publisher', /^1 waiting: .*lazy/);
  await red.deploy([]);
  await rabbit.fill('lazy', 0);
  await red.deploy(flow);
  assert.deepEqual(bodies(await rabbit.take('lazy', 1)), [1]);
  await red.next('confirmed');
});

test("a broadcast needs no listener, and MQTT's slashes become dots", async () => {
  await declare('sites', 'temperatures', 'site.*.temperature');
  await red.deploy(publishing(rabbit.url, { exchange: 'sites', destination: 'broadcast', slashesToDots: true }));
  await red.send('publisher', { payload: 1, topic: 'site/7/humidity' }, { payload: 2, topic: 'site/7/temperature' });
  assert.equal((await red.take('confirmed', 2))[1].topic, 'site/7/temperature');
  assert.equal((await rabbit.take('temperatures', 1))[0].fields.routingKey, 'site.7.temperature');
  assert.deepEqual(red.errors(), []);
});

test('a wrong password or virtual host names its setting, and the field takes any name as it is', async () => {
  await red.deploy(publishing(rabbit.url, {}, { credentials: { username: 'guest', password: 'swordfish' } }));
  assert.equal((await red.status('publisher', /^Check User and Password/)).fill, 'red');
  const broker = { vhost: 'lab/50% #1', credentials: { username: '', password: '' } };
  await red.deploy(publishing(`${rabbit.url}/other`, {}, broker));
  await red.status('publisher', /^Check Virtual host: .* no "lab\/50% #1"/);
  const vhost = encodeURIComponent(broker.vhost);
  await rabbit.api('PUT', `vhosts/${vhost}`);
  await rabbit.api('PUT', `permissions/${vhost}/guest`, { configure: '.*', write: '.*', read: '.*' });
  await red.status('publisher', /^0 confirmed/);
  assert.doesNotMatch(red.log, /swordfish/);
});

test('a limit on connections is named', async () => {
  await rabbit.api('PUT', 'vhosts/crowded');
  await rabbit.api('PUT', 'permissions/crowded/guest', { configure: '.*', write: '.*', read: '.*' });
  await rabbit.api('PUT', 'vhost-limits/crowded/max-connections', { value: 0 });
  await red.deploy(publishing(rabbit.url, {}, { vhost: 'crowded' }));
  await red.status('publisher', /^Raise the broker's connection limit/);
});
