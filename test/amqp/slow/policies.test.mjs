// Policies that match the side queues too, and interruptions while returned messages are exchanged for copies.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { RabbitSource } from '#src/amqp/consumer/source';
import { freshState } from '#src/amqp/consumer/state';
import { Random } from '#src/lab/random';
import { consuming, relay, script } from '#support/amqp';
import { startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { acking, numbers, openTab, quorum, upTo } from '#support/tabs';
import { sleep, until } from '#support/wait';

let red, rabbit;
before(async () => ([red, rabbit] = await Promise.all([startNodeRed(), startRabbit({ management: true })])));
after(async () => {
  await red?.stop();
  await rabbit?.stop();
});

const policy = (queue, definition) =>
  rabbit.api('PUT', `policies/%2F/${queue}`, { pattern: `^headroom\\.${queue}\\.`, definition });
async function sidebar(tab) {
  const response = await fetch(`${red.url}/headroom/nodes/parked/${tab.id('consumer')}`);
  return response.status === 200 ? response.json() : {};
}
const failingOnce = (queue, delay) => [
  ...consuming(rabbit.url, { queue }, ['work']),
  script('work', 'msg.statusCode = msg.amqp.attempt > 1 ? 200 : 500; return msg;', ['result', 'got']),
  acking('result', { delay }),
];

describe('policies for all queues', { concurrency: true }, () => {
  test('a retry outlasts `expires`, and the status names the policy once an empty queue has expired', async (t) => {
    const tab = openTab(t, red, 'expiring');
    await policy('expiring', { expires: 9000 });
    await rabbit.fill('expiring', 1);
    await tab.deploy(failingOnce('expiring', 16));
    await tab.take('got', 2, 90);
    const { fill } = await tab.status('consumer', /^exclude headroom\.\* from .*delay\.16s expired/, 90);
    assert.equal(fill, 'yellow');
  });

  for (const [kind, declare] of Object.entries({ classic: {}, quorum: quorum() })) {
    test(`${kind}: a parked message outlasts \`message-ttl\`, and the status names the policy`, async (t) => {
      const queue = `brief${kind}`;
      const tab = openTab(t, red, queue);
      await policy(queue, { 'message-ttl': 8000 });
      await rabbit.fill(queue, 1, { declare });
      await tab.deploy([...consuming(rabbit.url, { queue }, ['park', 'got']), acking('park', { action: 'park' })]);
      const firstParked = () => until(async () => (await sidebar(tab)).messages?.[0]);
      const parked = await firstParked();
      await tab.status('consumer', /exclude headroom\.\* from .*messages expire in/, 90);
      assert.deepEqual(await firstParked(), parked);
      assert.equal(tab.received('got').length, 1);
    });
  }

  test('looking at waiting retries under `delivery-limit` loses none', async (t) => {
    const tab = openTab(t, red, 'looked');
    await policy('looked', { 'delivery-limit': 2 });
    await rabbit.fill('looked', 3);
    await tab.deploy(failingOnce('looked', 5));
    await until(async () => (await sidebar(tab)) && tab.received('got').length === 6, 'three retries', 90);
  });
});

for (const [name, more] of Object.entries({ shared: {}, single: { 'x-single-active-consumer': true } })) {
  test(`${name}: Order by holds on a quorum queue when connections are cut during the exchange for copies`, async (t) => {
    const tab = openTab(t, red, name);
    const network = await relay(t, rabbit.port);
    const random = new Random(1);
    const settings = { queue: name, orderBy: 'amqp.exchange', ceiling: 4 };
    await rabbit.fill(name, 600, { declare: quorum(more) });
    // The first consumer takes more messages than the later ones would.
    await tab.deploy(consuming(network.url, { ...settings, prefetch: 100 }));
    await until(async () => (await rabbit.ready(name)) <= 400);
    await tab.deploy(consuming(network.url, { ...settings, rateLimit: 20 }, ['ack', 'done']));
    for (let cuts = 0; cuts < 8; cuts++) {
      // The consumer and its publisher of copies are connected. The test must pass wherever the cut falls.
      await until(() => network.sockets.size >= 4, 'both connections', 90);
      await sleep(100 * random.uniform());
      network.cut();
      await sleep(200);
    }
    await tab.deploy(consuming(network.url, settings, ['ack', 'done']));
    const seen = () => [...new Set(numbers(tab.received('done')))];
    await until(
      () => seen().length === 600,
      () => `600 messages, got ${seen().length}`,
      90,
    );
    assert.deepEqual(seen(), upTo(600));
  });
}

test('Order by holds on a quorum queue when only the connection that publishes the copies is cut', async (t) => {
  const tab = openTab(t, red, 'copier');
  const network = await relay(t, rabbit.port, { cutAt: 'body 250;' });
  const settings = { queue: 'copier', orderBy: 'amqp.exchange', prefetch: 100 };
  await rabbit.fill('copier', 300, { declare: quorum(), body: (index) => `body ${index};` });
  await tab.deploy(consuming(rabbit.url, settings));
  await until(async () => (await rabbit.ready('copier')) <= 100);
  // These deploys leave more returned copies than the consumer takes at once. The cut falls into their second batch.
  for (const probe of ['first', 'second']) {
    await tab.deploy(consuming(rabbit.url, { ...settings, name: probe }, [probe]));
    await tab.next(probe);
  }
  await tab.deploy(consuming(network.url, settings, ['ack', 'done']));
  const seen = () => [...new Set(tab.received('done').map(({ payload }) => payload))];
  await until(() => seen().length === 300, '300 messages', 90);
  assert.equal(network.hasCut(), true);
  assert.deepEqual(
    seen(),
    upTo(300).map((index) => `body ${index};`),
  );
});

/** The consumer's source in this process, where the test controls its clock. It resolves when the source is connected. */
async function openSource(t, queue, received) {
  const broker = { urls: [new URL(rabbit.url)], username: '', password: '', heartbeat: 0 };
  const names = { queue, queueName: queue, connectionName: queue };
  const topology = { queueArguments: {}, exchange: '', bindingKeys: [] };
  const options = { ...names, ...topology, ordered: true, parkCopy: true, ceiling: 10, ackTimeout: 60 };
  const source = new RabbitSource(broker, options, { state: freshState(), save: async () => {} }, () => {});
  t.after(() => source.close());
  source.setWindow(1);
  await new Promise((connected, disconnected) => source.subscribe({ connected, disconnected, received }));
  return source;
}

test('a stop finishes the exchange for copies, so that quick deploys do not use up a delivery limit', async (t) => {
  await rabbit.fill('hurried', 5, { declare: quorum({ 'x-delivery-limit': 20 }) });
  await rabbit.withChannel(async (channel) => {
    for (let taken = 0; taken < 5; taken++) await channel.get('hurried');
  });
  await until(async () => (await rabbit.ready('hurried')) === 5);
  const source = await openSource(t, 'hurried', () => {});
  // The broker has sent the five before it answers the second count.
  await source.counts();
  await source.counts();
  // On a slow machine, the stop must not give up waiting.
  const { setTimeout: startTimer } = globalThis;
  const patient = t.mock.method(globalThis, 'setTimeout', (action, ms) => startTimer(action, 30 * ms));
  await source.close();
  patient.mock.restore();
  await until(async () => (await rabbit.ready('headroom.hurried.redelivered')) === 5);
  assert.equal(await rabbit.ready('hurried'), 0);
});

test('a parked quorum queue is used every few minutes, which keeps it from expiring', async (t) => {
  await rabbit.fill('resting', 1, { declare: quorum() });
  const deliveries = [];
  const source = await openSource(t, 'resting', (delivery) => deliveries.push(delivery));
  await until(() => source.counts().then(() => deliveries.length));
  await source.park(deliveries[0], { attempts: 1, reason: 'bad' });
  await until(() => rabbit.ready('headroom.resting.parked'));
  const now = performance.now.bind(performance);
  t.mock.method(performance, 'now', () => now() + 300_000);
  await source.counts();
  // A look at the retries waits until the side queues have been counted.
  await source.retrying(1);
  const { fields } = await until(() => rabbit.withChannel((channel) => channel.get('headroom.resting.parked')));
  assert.equal(fields.redelivered, true);
});
