// A publisher whose broker is away.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { consuming, numbers, publishing, relay } from '#support/amqp';
import { scratchFolder } from '#support/install';
import { startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { sleep, until } from '#support/wait';

const userDir = scratchFolder();
const outbox = join(userDir, 'headroom/publisher.outbox');
let red, rabbit;
before(async () => ([red, rabbit] = await Promise.all([startNodeRed({ userDir }), startRabbit()])));
after(async () => {
  await red?.stop();
  await rabbit?.stop();
});

const publish = (payloads) => red.send('publisher', ...payloads.map((payload) => ({ payload })));
const arrived = async (queue, count) => (await rabbit.take(queue, count, 90)).map(({ content }) => Number(content));
const segments = () => (existsSync(outbox) ? readdirSync(outbox).filter((name) => name.endsWith('.log')) : []);
const emptied = () => until(() => !existsSync(outbox));
/** Waits until the text is in the outbox's last file. */
const stored = (text) => until(() => segments().length && readFileSync(join(outbox, segments().at(-1))).includes(text));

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

test('20,000 messages outlast a deploy, a stop, kill -9 and a torn record, and arrive once each and in order', async (t) => {
  const network = await outage(t, 'patient');
  const flow = publishing(network.url, { routingKey: 'patient' });
  await red.deploy(flow);
  await publish(numbers(8000));
  await red.deploy(flow);
  await publish(numbers(6000, 8000));
  await restart('SIGINT');
  await publish([...numbers(6000, 14_000), 'the last']);
  await stored('the last');
  await restart('SIGKILL', () => {
    const last = join(outbox, segments().at(-1));
    truncateSync(last, statSync(last).size - 3);
  });
  assert.equal((await red.status('publisher', /^20000 waiting: Start the broker/)).fill, 'red');
  assert.match(red.log, /cut off or damaged/);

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
  await stored('kept');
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
  assert.match(red.log, new RegExp(`Bring this node back to send the ${kept} messages`));
  await network.up();
  await red.deploy(flow);
  assert.deepEqual(await arrived('limited', kept), numbers(kept));
  await emptied();
});

test('stored messages wait for a queue that is missing or full, rather than fail', async (t) => {
  const network = await relay(t, rabbit.port);
  network.down();
  await red.deploy(publishing(network.url, { routingKey: 'not-yet' }));
  await publish(numbers(30));
  await red.status('publisher', /^30 waiting: Start/);
  await network.up();
  await red.status('publisher', /^30 waiting: .*no queue "not-yet"/);
  await rabbit.fill('not-yet', 0, { declare: { maxLength: 10, overflow: 'reject-publish' } });
  await red.status('publisher', /^20 waiting: .*queue is full/);
  assert.deepEqual(
    (await arrived('not-yet', 30)).sort((a, b) => a - b),
    numbers(30),
  );
  assert.deepEqual(red.errors(), []);
  await emptied();
});

test('an unacked delivery gets no copy and uses no attempt; one that is acked meanwhile is stored', async (t) => {
  const network = await outage(t, 'target');
  await rabbit.fill('source', 5);
  const flow = (afterConsumer, afterPublisher) => [
    ...consuming(rabbit.url, { queue: 'source', prefetch: 5, ackTimeout: 2 }, afterConsumer),
    { id: 'far', type: 'headroom-broker', url: network.url },
    { id: 'publisher', type: 'headroom-publisher', broker: 'far', routingKey: 'target', wires: [afterPublisher] },
  ];
  await red.deploy(flow(['publisher'], ['ack']));
  await red.status('publisher', /^5 waiting/);
  await sleep(3000);
  assert.deepEqual([segments(), red.errors()], [[], []]);

  await red.deploy(flow(['publisher', 'got'], []));
  const deliveries = await red.take('got', 5);
  await sleep(600);
  assert.deepEqual(segments(), []);
  await red.send('ack', ...deliveries);
  await until(() => segments().length);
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
  await stored('by HTTP');
  await network.up();
  assert.equal((await response).status, 202);
  await emptied();
});

test('without an outbox the buffer is the limit, and what a stop loses is in the log', async (t) => {
  const network = await outage(t, 'unkept');
  await red.deploy(publishing(network.url, { routingKey: 'unkept', outbox: false, buffer: 2 }));
  await publish([1, 2, 3]);
  assert.match((await red.next('catch')).error.message, /buffer of 2 messages is full/);
  await red.status('publisher', /2 waiting: .*ECONNREFUSED/);
  await red.deploy([]);
  assert.match(red.log, /2 were still unconfirmed when the publisher stopped/);
  assert.doesNotMatch(red.log, /Error stopping node/);
  assert.deepEqual(segments(), []);
});

test('a few large messages past the limit go to Catch too, and do not wait in memory', async (t) => {
  const network = await outage(t, 'few');
  const flow = publishing(network.url, { routingKey: 'few', outboxLimit: 1 });
  await red.deploy(flow);
  await publish(numbers(15).map((number) => String(number).padEnd(100_000)));
  const refused = await red.take('catch', 5, 20);
  assert.deepEqual(
    refused.map(({ payload }) => Number(payload)),
    numbers(5, 10),
  );
  assert.match(refused[0].error.message, /^Raise Outbox limit/);
  await red.deploy(flow);
  await network.up();
  assert.deepEqual(await arrived('few', 10), numbers(10));
  await emptied();
  assert.equal(await rabbit.ready('few'), 0);
});

test('where the store cannot be written the status says so, and messages wait in memory', async (t) => {
  const network = await outage(t, 'unstored');
  const store = join(userDir, 'headroom');
  rmSync(store, { recursive: true, force: true });
  writeFileSync(store, '');
  t.after(() => rmSync(store));
  await red.deploy(publishing(network.url, { routingKey: 'unstored' }));
  await publish(numbers(3000));
  await red.status('publisher', /^3000 waiting: .*state in memory only$/);
  assert.match(red.log, /Make .*headroom writable/);
  await network.up();
  assert.deepEqual(await arrived('unstored', 3000), numbers(3000));
  assert.equal((await red.status('publisher', /^3000 confirmed · state in memory only$/)).fill, 'yellow');
});
