// A publisher whose broker is away.
import assert from 'node:assert/strict';
import { cpSync, existsSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { consuming, numbers, publishing, relay } from '#support/amqp';
import { act, outboxOf, storedCount, untilStored } from '#support/disk';
import { scratchFolder } from '#support/install';
import { root, startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { sleep, until } from '#support/wait';

const userDir = scratchFolder();
let red, rabbit;
before(async () => ([red, rabbit] = await Promise.all([startNodeRed({ userDir }), startRabbit()])));
after(async () => {
  await red?.stop();
  await rabbit?.stop();
});

const publish = (payloads) => red.send('publisher', ...payloads.map((payload) => ({ payload })));
const arrived = async (queue, count) => (await rabbit.take(queue, count, 90)).map(({ content }) => Number(content));
const stored = (count) => untilStored(red, count);
const emptied = () => stored(0);

async function restart(signal, meanwhile = () => {}) {
  await red.stop(signal);
  meanwhile();
  red = await startNodeRed({ userDir });
}

/** A queue behind a network that is down. */
async function outage(t, queue) {
  await rabbit.fill(queue, 0);
  const network = await relay(t, rabbit.port);
  network.down();
  return network;
}

test('20,000 messages outlast a deploy, a stop and kill -9, and arrive once each and in order', async (t) => {
  const network = await outage(t, 'patient');
  const flow = publishing(network.url, { routingKey: 'patient' });
  await red.deploy(flow);
  await publish(numbers(8000));
  await red.deploy(flow);
  await publish(numbers(6000, 8000));
  await restart('SIGINT');
  await publish(numbers(6000, 14_000));
  await stored(20_000);
  await restart('SIGKILL');
  assert.equal((await red.status('publisher', /^20000 waiting: Start the broker/)).fill, 'red');

  await network.up();
  await publish([20_000]);
  assert.deepEqual(await arrived('patient', 20_001), numbers(20_001));
  const confirmed = await red.take('confirmed', 20_001);
  assert.deepEqual(
    confirmed.map(({ payload }) => payload),
    numbers(20_001),
  );
  await emptied();
  assert.equal(await rabbit.ready('patient'), 0);
});

test('what a frozen network leaves unconfirmed survives kill -9, with the rest of its message', async (t) => {
  await rabbit.fill('frozen', 0);
  const network = await relay(t, rabbit.port);
  await red.deploy(publishing(network.url, { routingKey: 'frozen' }));
  await red.status('publisher', /^0 confirmed/);
  network.freeze();
  const msg = { payload: { at: new Date(0) }, topic: 'kept', raw: Buffer.from([1]) };
  await red.send('publisher', msg);
  await stored(1);
  await restart('SIGKILL');
  const { payload, topic, raw } = await red.next('confirmed');
  assert.deepEqual({ payload, topic, raw }, msg);
  await emptied();
});

test("past its limit new messages go to Catch; a deleted node's outbox stays, and is sent when it is back", async (t) => {
  const network = await outage(t, 'limited');
  const flow = publishing(network.url, { routingKey: 'limited', outboxLimit: 1 });
  await red.deploy(flow);
  await publish(numbers(4000).map((number) => String(number).padEnd(250)));
  const refused = await red.next('catch');
  assert.match(refused.error.message, /^Raise Outbox limit/);
  const kept = Number(refused.payload);
  await red.take('catch', 4000 - kept - 1);

  await red.deploy([]);
  await red.logged(new RegExp(`Import this node again to send the ${kept} messages`));
  await network.up();
  await red.deploy(flow);
  assert.deepEqual(await arrived('limited', kept), numbers(kept));
  await emptied();
});

test('stored messages wait for a queue that is missing or full', async (t) => {
  const network = await relay(t, rabbit.port);
  network.down();
  await red.deploy(publishing(network.url, { routingKey: 'not-yet' }));
  await publish(numbers(30));
  await red.status('publisher', /^30 waiting: Start/);
  await network.up();
  await red.status('publisher', /^30 waiting: .*no queue "not-yet"/);
  await rabbit.fill('not-yet', 0, { declare: { maxLength: 10, overflow: 'reject-publish' } });
  await red.status('publisher', /^20 waiting: .*queue is full/);
  assert.deepEqual(await arrived('not-yet', 30), numbers(30));
  await emptied();
});

test('each key waits by itself through a restart, is shown with its reason, and can be deleted', async (t) => {
  const network = await outage(t, 'there');
  await rabbit.fill('brim', 1, { body: () => '-1', declare: { maxLength: 1, overflow: 'reject-publish' } });
  await red.deploy(publishing(network.url));
  const topics = ['later', 'brim', 'typo', 'there'];
  const send = (from) =>
    red.send('publisher', ...numbers(20, from).map((payload) => ({ payload, topic: topics[payload % 4] })));
  const shown = async () => (await outboxOf(red)).groups.sort((a, b) => a.routingKey.localeCompare(b.routingKey));
  const ofKey = (index) => numbers(10).map((number) => 4 * number + index);
  await send(0);
  await stored(20);
  await red.status('publisher', /^20 waiting: Start/);
  assert.deepEqual(
    (await shown()).map(({ routingKey, count, reason }) => [routingKey, count, reason.slice(0, 16)]),
    topics.toSorted().map((key) => [key, 5, 'Start the broker']),
  );

  await network.up();
  await send(20);
  assert.deepEqual(await arrived('there', 10), ofKey(3));
  await until(() => red.errors().some((text) => /no queue "typo"\. The message waits/.test(text)));
  await restart('SIGINT');
  const [brim, later, typo] = await until(async () => {
    const groups = await shown();
    return groups.length === 3 && groups.every(({ id, count }) => id && count === 10) && groups;
  });
  assert.match(brim.reason, /queue is full/);
  assert.match(later.reason, /no queue "later"/);
  assert.equal((await red.status('publisher', /^30 waiting: Check/)).fill, 'red');

  assert.ok((await act(red, 'discard', { id: typo.id })).deleted >= 9);
  await rabbit.fill('later', 0);
  assert.deepEqual(await arrived('later', 10), ofKey(0));
  assert.deepEqual(await arrived('brim', 11), [-1, ...ofKey(1)]);
  await emptied();
});

for (const link of ['healthy', 'frozen']) {
  test(`a publisher that is edited in a partial deploy loses nothing on a ${link} link`, async (t) => {
    const queue = `edited-${link}`;
    await rabbit.fill(queue, 0);
    const network = await relay(t, rabbit.port);
    const initialize = `let count = 0; context.set('timer', setInterval(() => node.send({ payload: count++ }), 2));`;
    const stop = `clearInterval(context.get('timer')); return { payload: -1 };`;
    const flow = (name) => [
      ...publishing(network.url, { routingKey: queue, name }),
      { id: 'source', type: 'function', initialize, func: stop, outputs: 1, wires: [['publisher', 'sent']] },
    ];
    await red.deploy(flow('before'));
    await red.take('confirmed', 20);
    if (link === 'frozen') network.freeze();
    await red.deploy(flow('after'), { type: 'nodes' });
    await red.send('source');
    await until(() => red.received('sent').at(-1)?.payload === -1);
    await until(() => red.received('confirmed').at(-1)?.payload === -1);

    // The first of them may come before the publisher has started.
    const unique = [...new Set(await arrived(queue, await rabbit.ready(queue)))];
    const sent = red.received('sent').map(({ payload }) => payload);
    assert.deepEqual(unique, sent.slice(sent.indexOf(unique[0])));
    assert.ok(unique[0] < 20);
    await emptied();
  });
}

test('an outbox that version 0.2.0 wrote is sent whole and first, without what it had sent already', async () => {
  await rabbit.fill('old', 0);
  await red.deploy([]);
  const folder = join(userDir, 'headroom/publisher.outbox');
  cpSync(join(root, 'test/fixtures/0.2.0/publisher.outbox'), folder, { recursive: true });
  await red.deploy(publishing(rabbit.url, { routingKey: 'old' }));
  await publish(['new']);

  const confirmed = await red.take('confirmed', 19);
  const payloads = [...numbers(15, 5), 'text é', Buffer.from([0, 255]), { a: [1] }, 'new'];
  assert.deepEqual(
    confirmed.map(({ payload }) => payload),
    payloads,
  );
  assert.deepEqual([confirmed[15].topic, confirmed[15].extra], ['kept', { at: new Date(0) }]);
  const { content, properties } = (await rabbit.take('old', 19))[17];
  assert.deepEqual(
    [`${content}`, properties.contentType, properties.messageId, properties.headers],
    ['{"a":[1]}', 'application/json', 'm', { big: 2 ** 60, raw: Buffer.from([1]) }],
  );
  assert.equal(existsSync(folder), false);
  await emptied();
});

test("0.2.0's outbox with a torn last record follows its publisher to the local queue", async () => {
  await red.deploy([]);
  const folder = join(userDir, 'headroom/publisher.outbox');
  cpSync(join(root, 'test/fixtures/0.2.0/publisher.outbox'), folder, { recursive: true });
  truncateSync(join(folder, '000000000000020.log'), 660);
  await red.deploy(publishing(undefined, { routingKey: 'moved' }, { mode: 'local' }));
  await red.take('confirmed', 17);
  await red.logged(/cut off or damaged/);
  assert.deepEqual(await act(red, 'discard', { id: 'moved' }), { deleted: 17 });
  await emptied();
});

test('an unacked delivery gets no copy and uses no attempt; one that is acked meanwhile is stored', async (t) => {
  const network = await outage(t, 'target');
  await rabbit.fill('source', 5);
  const flow = (afterConsumer, afterPublisher) => [
    ...consuming(rabbit.url, { queue: 'source', prefetch: 5, ackTimeout: 4 }, afterConsumer),
    { id: 'far', type: 'headroom-broker', url: network.url },
    { id: 'publisher', type: 'headroom-publisher', broker: 'far', routingKey: 'target', wires: [afterPublisher] },
  ];
  await red.deploy(flow(['publisher'], ['ack']));
  await red.status('publisher', /^5 waiting/);
  await sleep(5000);
  assert.deepEqual([await storedCount(red), red.errors()], [0, []]);

  await red.deploy(flow(['publisher', 'got'], []));
  const deliveries = await red.take('got', 5);
  await sleep(600);
  assert.equal(await storedCount(red), 0);
  await red.send('ack', ...deliveries);
  await stored(5);
  await red.deploy(flow([], []));
  await network.up();
  assert.deepEqual(await arrived('target', 5), numbers(5));
  await emptied();
  assert.deepEqual([await rabbit.ready('source'), await rabbit.ready('target')], [0, 0]);
});

test('an HTTP request that waited behind stored messages is still answered', async (t) => {
  const network = await outage(t, 'posted');
  await red.deploy([
    ...publishing(network.url, { routingKey: 'posted', wires: [['answer']] }),
    { id: 'listen', type: 'http in', method: 'post', url: '/post', wires: [['publisher']] },
    { id: 'answer', type: 'switch', property: 'res', rules: [{ t: 'nnull' }], wires: [['respond']] },
    { id: 'respond', type: 'http response', statusCode: '202', wires: [] },
  ]);
  await publish(numbers(2100));
  const response = fetch(`${red.url}/post`, { method: 'POST', body: 'by HTTP' });
  await stored(2101);
  await network.up();
  assert.equal((await response).status, 202);
  await emptied();
});

test('without an outbox the buffer is the limit, and what a stop loses is in the log', async (t) => {
  const network = await outage(t, 'unkept');
  const flow = publishing(network.url, { routingKey: 'unkept', outbox: false, buffer: 2 });
  await red.deploy(flow);
  await publish([1, 2, 3]);
  assert.match((await red.next('catch')).error.message, /buffer of 2 messages is full/);
  await red.deploy(flow);
  await red.status('publisher', /2 waiting: .*ECONNREFUSED/);
  await red.deploy([]);
  await red.logged(/2 were still unconfirmed when the publisher stopped, and are lost\n/);
  assert.doesNotMatch(red.log, /Error stopping node/);
});

test('a few large messages past the limit go to Catch too, and do not wait in memory', async (t) => {
  const network = await outage(t, 'few');
  const flow = publishing(network.url, { routingKey: 'few', outboxLimit: 1 });
  await red.deploy(flow);
  await publish(numbers(15).map((number) => String(number).padEnd(100_000)));
  const refused = await red.take('catch', 6, 20);
  assert.deepEqual(
    refused.map(({ payload }) => Number(payload)),
    numbers(6, 9),
  );
  assert.match(refused[0].error.message, /^Raise Outbox limit/);
  await red.deploy(flow);
  await network.up();
  assert.deepEqual(await arrived('few', 9), numbers(9));
  await emptied();
  assert.equal(await rabbit.ready('few'), 0);
});

test('where the store cannot be written the status says so, and messages wait in memory', async (t) => {
  const network = await outage(t, 'unstored');
  writeFileSync(join(userDir, 'a-file'), '');
  await red.deploy(publishing(network.url, { routingKey: 'unstored' }, { folder: 'a-file' }));
  await publish(numbers(3000));
  await red.status('publisher', /^3000 waiting: .*state in memory only$/);
  await red.logged(/make it writable: .*a-file/);
  await network.up();
  assert.deepEqual(await arrived('unstored', 3000), numbers(3000));
  assert.equal((await red.status('publisher', /^3000 confirmed · state in memory only$/)).fill, 'yellow');
});
