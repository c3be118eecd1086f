// Retries and parked messages at RabbitMQ, and the behaviour that all sources share.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { getFromExpiring, onChannel } from '#src/amqp/consumer/channels';
import { consuming, relay, script } from '#support/amqp';
import { describeConsumer, failing } from '#support/consumer-behaviour';
import { startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { acking, json, numbers, openTab, quorum, upTo } from '#support/tabs';
import { sleep, until } from '#support/wait';

/** The copies that 0.2.0 made of two messages, by the queue in which each ends up. */
const leftBy020 = JSON.parse(readFileSync(new URL('../fixtures/0.2.0/copies.json', import.meta.url)));

let red, rabbit;
before(async () => ([red, rabbit] = await Promise.all([startNodeRed(), startRabbit({ management: true })])));
after(async () => {
  await red?.stop();
  await rabbit?.stop();
});

const attempts = (messages) => messages.map(({ amqp }) => amqp.attempt);
const holds = (queue, count) =>
  until(async () => (await rabbit.ready(queue).catch(() => 0)) === count, `${count} in ${queue}`);
const editor = async (path, method) => (await fetch(`${red.url}/headroom/nodes/${path}`, { method })).json();

describe('retry, then park', { concurrency: 4 }, () => {
  for (const [kind, declare] of Object.entries({ classic: {}, quorum: quorum() })) {
    test(`${kind}: a message that always fails steps aside, is parked with its reason, and can be put back`, async (t) => {
      const tab = openTab(t, red, kind);
      await rabbit.fill(kind, 51, { declare });
      await tab.deploy([
        ...consuming(rabbit.url, { queue: kind }, ['work']),
        ...failing("msg.payload === '10' && !flow.get('mended') && (msg.error = 'no such row')", {
          delay: 0.1,
          attempts: 3,
        }),
        script('mend', "flow.set('mended', true); return { payload: 'unpark' };", ['consumer']),
      ]);
      assert.deepEqual(numbers(await tab.take('done', 50)), upTo(51).toSpliced(10, 1));
      assert.equal((await tab.status('consumer', /1 parked: no such row/)).fill, 'yellow');
      assert.deepEqual(attempts(tab.received('failed')), [1, 2, 3]);
      await tab.logged(/\[warn\].*parked a message after 3 attempts: no such row/);

      // More looks than a delivery limit allows.
      for (let look = 0; look < 22; look++) {
        const { queue, count, messages } = await editor(`parked/${tab.id('consumer')}`);
        const [{ id, timestamp, ...message }] = messages;
        assert.deepEqual([queue, count], [kind, 1]);
        assert.deepEqual(message, { reason: 'no such row', attempts: 3, routingKey: kind, preview: '10' });
        assert.ok(id && timestamp <= Date.now());
      }

      await tab.send('mend', {});
      const { payload, amqp } = await tab.next('done');
      assert.deepEqual([payload, amqp.attempt], ['10', 1]);
      await holds(`headroom.${kind}.parked`, 0);
      await tab.status('consumer', /^[^·]* 0 waiting$/);
    });
  }

  test("a retry looks as it was published, and once rejected the user's dead-letter exchange gets it by its own key", async (t) => {
    const tab = openTab(t, red, 'whole');
    const properties = { contentType: 'text/x', messageId: 'm', expiration: '600000', userId: 'guest' };
    const headers = { big: { '!': 'long', value: 1234567890123456789n }, region: 'eu', CC: ['nobody'] };
    await rabbit.fill('whole', 0, { declare: { deadLetterExchange: 'amq.direct' } });
    await rabbit.fill('whole-dead', 0);
    await rabbit.withChannel(async (channel) => {
      await channel.bindQueue('whole', 'amq.topic', 'order.new');
      await channel.bindQueue('whole-dead', 'amq.direct', 'order.new');
      channel.publish('amq.topic', 'order.new', Buffer.from([255, 0]), { ...properties, headers });
      await channel.waitForConfirms();
    });
    await tab.deploy([
      ...consuming(rabbit.url, { queue: 'whole', parkCopy: false }, ['work']),
      ...failing(true, { delay: 0.1, attempts: 3 }),
    ]);

    const looks = (await tab.take('failed', 3)).map(({ payload, topic, amqp }) => {
      const { contentType, messageId, expiration, userId, headers } = amqp.properties;
      return [payload, topic, amqp.exchange, contentType, messageId, expiration, userId, headers];
    });
    assert.deepEqual(looks, [looks[0], looks[0], looks[0]]);
    assert.equal(looks[0].at(-1).big, '1234567890123456789');
    await holds('whole-dead', 1);
    const [{ content, properties: dead }] = await rabbit.take('whole-dead', 1);
    assert.deepEqual([content, dead.messageId, dead.headers.region], [Buffer.from([255, 0]), 'm', 'eu']);
  });

  test('the broker holds the delay, and the count goes on with another consumer', async (t) => {
    const tab = openTab(t, red, 'count');
    await rabbit.fill('count', 1);
    const consumer = (id, to) =>
      consuming(rabbit.url, { queue: 'count' }, [to]).map((node) => (node.queue ? { ...node, id } : node));
    // Each step ends in a state that lasts: the third attempt stays in the flow, and the third delay is ten minutes.
    await tab.deploy([
      ...consumer('consumer', 'route'),
      script('route', 'return msg.amqp.attempt < 3 ? [msg] : [null, msg];', ['work'], ['third']),
      ...failing(true, { delay: 0.1 }),
    ]);
    await tab.next('third');
    await tab.deploy([]);
    await tab.deploy([...consumer('other', 'work'), ...failing(true, { delay: 150 })]);
    await holds('headroom.count.delay.600s', 1);
    assert.deepEqual(attempts(await tab.take('failed', 3)), [1, 2, 3]);
  });

  test('with the copy off a message is only dead-lettered, unless its exchange is known to be missing', async (t) => {
    const queueArguments = { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'off-dead' };
    await rabbit.fill('off-dead', 0);
    await rabbit.fill('off', 1, { declare: { arguments: queueArguments } });
    await rabbit.fill('off-bare', 1);
    for (const queue of ['off', 'off-bare']) {
      const flow = consuming(rabbit.url, { queue, queueArguments, parkCopy: false }, ['park']);
      await openTab(t, red, queue).deploy([...flow, acking('park', { action: 'park' })]);
    }
    await Promise.all([holds('off-dead', 1), holds('headroom.off-bare.parked', 1)]);
    await assert.rejects(rabbit.ready('headroom.off.parked'), /NOT.FOUND/);
  });

  test('without the rights to copy, it holds the message, says so, and parks it once it may', async (t) => {
    const tab = openTab(t, red, 'rights');
    const permit = (all) =>
      rabbit.api('PUT', 'permissions/%2F/reader', { configure: all, write: all, read: '^rights' });
    await rabbit.api('PUT', 'users/reader', { password: 'secret', tags: '' });
    await permit('^$');
    await rabbit.fill('rights', 5, { declare: quorum() });
    await tab.deploy([
      ...consuming(rabbit.url.replace('//', '//reader:secret@'), { queue: 'rights' }, ['work']),
      ...failing("msg.payload === '0'", { delay: 0.1, attempts: 2 }),
    ]);
    assert.deepEqual(numbers(await tab.take('done', 4)), [1, 2, 3, 4]);
    assert.deepEqual(attempts(await tab.take('failed', 2)), [1, 2]);
    assert.equal((await tab.status('consumer', /^holding 1: grant the rights/)).fill, 'yellow');
    await tab.logged(/Holding failed messages unacked/);
    await permit('^rights');
    await holds('rights.parked', 1);
  });
});

describe('queues as their owners set them up', { concurrency: 6 }, () => {
  const policy = (pattern, definition) =>
    rabbit.api('PUT', `policies/%2F/${encodeURIComponent(pattern)}`, { pattern, definition });
  const parkingUntilMended = (queue) => [
    ...consuming(rabbit.url, { queue, prefetch: 20 }, ['work']),
    ...failing("!flow.get('mended')", { attempts: 1 }),
    script('mend', "flow.set('mended', true); return { payload: 'unpark', rateLimit: 200 };", ['consumer']),
  ];

  test('unpark loses nothing to the length limit or the time to live of the queue', async (t) => {
    const tab = openTab(t, red, 'short');
    await rabbit.fill('short', 0, { declare: { maxLength: 20 } });
    await tab.deploy(parkingUntilMended('short'));
    for (const round of upTo(5)) {
      await rabbit.fill('short', 20, { declare: { maxLength: 20 }, body: (index) => String(20 * round + index) });
      await tab.take('failed', 20);
    }
    await holds('headroom.short.parked', 100);
    await policy('^short', { 'message-ttl': 50 });
    await tab.send('mend', {});
    assert.deepEqual(numbers(await tab.take('done', 100)), upTo(100));
  });

  test("a parked message does not enter its owner's dead-letter loop", async (t) => {
    const tab = openTab(t, red, 'loop');
    const to = (deadLetterRoutingKey) => ({ deadLetterExchange: '', deadLetterRoutingKey });
    await rabbit.fill('loop-wait', 0, { declare: { ...to('loop'), messageTtl: 10 } });
    await rabbit.fill('loop', 1, { declare: to('loop-wait') });
    await tab.deploy(parkingUntilMended('loop'));
    await tab.status('consumer', /^1 parked/);
    await tab.take('samples', tab.received('samples').length + 4);
    assert.deepEqual([tab.received('failed').length, await rabbit.ready('headroom.loop.parked')], [1, 1]);
  });

  test('a parked message that another program rejects is dropped', async (t) => {
    const tab = openTab(t, red, 'dropped');
    await rabbit.fill('dropped', 2);
    await tab.deploy(parkingUntilMended('dropped'));
    await holds('headroom.dropped.parked', 2);
    await rabbit.withChannel(async (channel) => {
      channel.reject(await channel.get('headroom.dropped.parked'), false);
      await channel.close();
    });
    await tab.status('consumer', /^1 parked[^·]*· [^·]*$/);
    await tab.take('samples', tab.received('samples').length + 4);
    assert.deepEqual([tab.received('failed').length, await rabbit.ready('headroom.dropped.parked')], [2, 1]);
  });

  test("a policy for the queue's name expires no retry and no parked message", async (t) => {
    const tab = openTab(t, red, 'brief');
    await policy('^brief.', { expires: 500, 'message-ttl': 500 });
    await rabbit.fill('brief', 2);
    await tab.deploy([
      ...consuming(rabbit.url, { queue: 'brief' }, ['work']),
      script('work', "msg.statusCode = msg.payload === '0' ? 404 : msg.amqp.attempt > 1 ? 200 : 500; return msg;", [
        'result',
      ]),
      acking('result', { delay: 3 }),
    ]);
    await tab.status('result', /^1 acked, 1 requeued, 1 parked/);
    await holds('headroom.brief.parked', 1);
  });

  test('what 0.2.0 has left is found, and looking at it under a delivery limit deletes nothing', async (t) => {
    const tab = openTab(t, red, 'orders');
    await policy('^orders', { 'delivery-limit': 1 });
    await rabbit.fill('orders', 0, { declare: quorum() });
    await rabbit.fill('orders.parked', 0, { declare: quorum() });
    await rabbit.withChannel(async (channel) => {
      for (const { queue, content, properties } of leftBy020)
        channel.sendToQueue(queue, Buffer.from(content), properties);
      await channel.waitForConfirms();
    });
    await tab.deploy(consuming(rabbit.url, { queue: 'orders' }, ['ack', 'done']));
    const look = ({ payload, topic, amqp }) => [payload, topic, amqp.attempt, amqp.properties.headers.region];
    assert.deepEqual(look(await tab.next('done')), ['to retry', 'order.new', 2, 'eu']);

    await tab.status('consumer', /^1 parked/);
    const looks = [];
    while (looks.length < 6) looks.push((await editor(`parked/${tab.id('consumer')}`)).messages);
    assert.deepEqual(looks, Array(6).fill([{ ...looks[0][0], reason: 'HTTP 404', preview: 'to park' }]));
    await tab.send('consumer', { payload: 'unpark' });
    assert.deepEqual(look(await tab.next('done')), ['to park', 'order.new', 1, 'eu']);
  });

  test('the caller of a parked request is told why', async (t) => {
    const tab = openTab(t, red, 'asked');
    await rabbit.fill('answers', 0);
    await rabbit.fill('asked', 1, { properties: { replyTo: 'answers', correlationId: 'c7' } });
    await tab.deploy(parkingUntilMended('asked'));
    const [{ properties }] = await rabbit.take('answers', 1);
    assert.deepEqual(
      [properties.correlationId, properties.headers['x-headroom-error']],
      ['c7', 'the flow chose requeue'],
    );
  });
});

describeConsumer(() => ({ red, broker: { url: rabbit.url }, declare: (queue) => rabbit.fill(queue, 0) }));

describe('order by key', { concurrency: 3 }, () => {
  const reading = (devices) => (index) => JSON.stringify({ device: index % devices, index });
  const byDevice = (messages, device) =>
    messages.filter(({ payload }) => payload.device === device).map(({ payload }) => payload.index);
  const indices = (count, devices, device) => upTo(count).filter((index) => index % devices === device);

  test('a failing key delays only itself, and keeps its count and its order over a reconnect', async (t) => {
    const tab = openTab(t, red, 'key');
    const network = await relay(t, rabbit.port);
    await rabbit.fill('key', 3000, { body: reading(2), properties: json });
    await tab.deploy([
      ...consuming(network.url, { queue: 'key', prefetch: 4, orderBy: 'payload.device', ceiling: 50 }, ['work']),
      ...failing("msg.payload.index === 0 && !flow.get('mended')", { delay: 0.05, attempts: 1000 }),
      script('mend', "flow.set('mended', true);"),
    ]);
    assert.deepEqual(byDevice(await tab.take('done', 1500), 1), indices(3000, 2, 1));
    await tab.status('consumer', /1499 waiting, 1 to retry/);

    network.cut();
    await tab.send('mend', {});
    // The cut may have taken the other key's last acks, and those messages then come again.
    const ofFailingKey = () => tab.received('done').filter(({ payload }) => payload.device === 0);
    const done = await until(() => ofFailingKey().length >= 1500 && ofFailingKey(), 'the failing key to finish', 120);
    assert.deepEqual(byDevice(done, 0), indices(3000, 2, 0));
    assert.ok(done[0].amqp.attempt > 1);
  });

  for (const [kind, declare] of Object.entries({
    classic: { arguments: { 'x-single-active-consumer': true } },
    quorum: quorum({ 'x-single-active-consumer': true }),
    stream: { arguments: { 'x-queue-type': 'stream' } },
  })) {
    test(`${kind}, with a window that cannot change: a failing key delays only itself past the ceiling`, async (t) => {
      const [queue, tab] = [`past-${kind}`, openTab(t, red, `past${kind}`)];
      const settings = { queue, prefetch: 4, orderBy: 'payload.device', ceiling: 10, streamStart: 'first' };
      await rabbit.fill(queue, 400, { body: reading(2), declare, properties: json });
      await tab.deploy([
        ...consuming(rabbit.url, settings, ['work']),
        ...failing("msg.payload.index === 0 && !flow.get('mended')", { delay: 0.05, attempts: 1000 }),
        script('mend', "flow.set('mended', true);"),
      ]);
      assert.deepEqual(byDevice(await tab.take('done', 200), 1), indices(400, 2, 1));
      await tab.send('mend', {});
      const done = await tab.take('done', 200, 120);
      assert.deepEqual(byDevice(done, 0), indices(400, 2, 0));
      assert.deepEqual(attempts(tab.received('failed')), upTo(done[0].amqp.attempt).slice(1));
    });
  }
});

test('a look at a delay queue at the moment that its message expires does not hold that message back', async () => {
  const TTL_MS = 30;
  const lookAgainAndAgain = (lane) =>
    rabbit.withChannel(async (channel, connection) => {
      const [delay, due] = [`look${lane}.delay`, `look${lane}.due`];
      const expiry = { 'x-message-ttl': TTL_MS, 'x-overflow': 'reject-publish', 'x-delivery-limit': 1e9 };
      const target = { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': due };
      await channel.assertQueue(due);
      await channel.assertQueue(delay, quorum({ ...expiry, ...target, 'x-dead-letter-strategy': 'at-least-once' }));
      for (const trial of upTo(60)) {
        await onChannel(connection, async (looking) => {
          channel.sendToQueue(delay, Buffer.from('retry'));
          await sleep(TTL_MS - 4 + (trial % 8));
          if (await getFromExpiring(looking, delay)) looking.nackAll(true);
        });
        await until(async () => (await channel.checkQueue(due)).messageCount > trial, `message ${trial} in ${due}`);
      }
    });
  await Promise.all(upTo(6).map(lookAgainAndAgain));
});
