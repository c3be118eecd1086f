// What happens to a delivery that fails: retry, park, the results of a service, and order by key.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { consuming, relay, script } from '#support/amqp';
import { startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { acking, json, numbers, openTab, quorum, startService, upTo } from '#support/tabs';
import { sleep, until } from '#support/wait';

let red, rabbit;
before(async () => ([red, rabbit] = await Promise.all([startNodeRed(), startRabbit({ management: true })])));
after(async () => {
  await red?.stop();
  await rabbit?.stop();
});

/** Deliveries for which `condition` holds go to the node `retry`, and the rest are acked. */
const failing = (condition, retry) => [
  script('work', `return (${condition}) ? [null, msg] : [msg, null];`, ['ack', 'done'], ['retry', 'failed']),
  acking('retry', { action: 'requeue', ...retry }),
];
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
        const [{ timestamp, ...message }] = messages;
        assert.deepEqual([queue, count], [kind, 1]);
        assert.deepEqual(message, { reason: 'no such row', attempts: 3, routingKey: kind, preview: '10' });
        assert.ok(timestamp <= Date.now());
      }

      await tab.send('mend', {});
      const { payload, amqp } = await tab.next('done');
      assert.deepEqual([payload, amqp.attempt], ['10', 1]);
      await holds(`${kind}.parked`, 0);
      await tab.status('consumer', /^[^·]* 0 waiting$/);
    });
  }

  test("a retry looks as it was published, and the user's dead-letter exchange gets it by its own key", async (t) => {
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
      ...consuming(rabbit.url, { queue: 'whole' }, ['work']),
      ...failing(true, { delay: 0.1, attempts: 3 }),
    ]);

    const looks = (await tab.take('failed', 3)).map(({ payload, topic, amqp }) => {
      const { contentType, messageId, expiration, userId, headers } = amqp.properties;
      return [payload, topic, amqp.exchange, contentType, messageId, expiration, userId, headers];
    });
    assert.deepEqual(looks, [looks[0], looks[0], looks[0]]);
    assert.equal(looks[0].at(-1).big, '1234567890123456789');
    await holds('whole-dead', 1);
    const [{ content, properties: parked }] = await rabbit.take('whole.parked', 1);
    assert.deepEqual([content, parked.messageId, parked.expiration], [Buffer.from([255, 0]), 'm', undefined]);
    const marks = ['attempts', 'exchange', 'routing-key'].map((name) => parked.headers[`x-headroom-${name}`]);
    assert.deepEqual(marks, [3, 'amq.topic', 'order.new']);
  });

  test('the broker holds the delay, and the count goes on with another consumer', async (t) => {
    const tab = openTab(t, red, 'count');
    await rabbit.fill('count', 1);
    const flow = (id) => [
      ...consuming(rabbit.url, { queue: 'count' }, ['work']).map((node) => (node.queue ? { ...node, id } : node)),
      ...failing(true, { delay: 0.5, attempts: 3 }),
    ];
    await tab.deploy(flow('consumer'));
    await tab.take('failed', 1);
    await holds('count.retry.1s', 1).catch(() => assert.fail('the second delay is a queue'));
    await tab.deploy([]);
    await tab.deploy(flow('other'));
    await holds('count.parked', 1);
    assert.deepEqual(attempts(tab.received('failed')), [2, 3]);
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
    await Promise.all([holds('off-dead', 1), holds('off-bare.parked', 1)]);
    await assert.rejects(rabbit.ready('off.parked'), /NOT.FOUND/);
  });

  test('unreadable bodies block nothing and are kept, even with Catch wired to Requeue', async (t) => {
    const tab = openTab(t, red, 'bodies');
    const bodies = ['{"id": 2,}', '['.repeat(10_000) + ']'.repeat(10_000), '"good"'];
    await rabbit.fill('bodies', 3, { body: (index) => bodies[index], properties: json });
    const flow = consuming(rabbit.url, { queue: 'bodies', attempts: 2, rateLimit: 100 }, ['ack', 'done']);
    await tab.deploy([...flow, acking('retry', { action: 'requeue' })], ['retry']);
    assert.equal((await tab.next('done')).payload, 'good');
    const parked = await holds('bodies.parked', 2).then(() => rabbit.take('bodies.parked', 2));
    assert.deepEqual(parked.map(({ content }) => String(content)).sort(), bodies.slice(0, 2).sort());
    await tab.logged(/parked a message after 2 attempts: check Payload/);
  });

  test('a send that throws, and a delivery that times out, are retried and parked', async (t) => {
    const tab = openTab(t, red, 'throws');
    await rabbit.fill('throws', 3);
    await tab.deploy([
      ...consuming(rabbit.url, { queue: 'throws', attempts: 2, ackTimeout: 2, autoStart: false }, ['work']),
      script('work', "return msg.payload === '2' ? msg : null;", ['ack', 'done']),
    ]);
    const sabotage = (RED, id) => {
      const node = RED.nodes.getNode(id);
      const send = node.send.bind(node);
      node.send = (msg) => (msg.payload === '0' ? JSON.parse('{') : send(msg));
    };
    await red.evaluate(sabotage, tab.id('consumer'));
    await tab.send('consumer', { payload: 'start' });
    assert.equal((await tab.next('done')).payload, '2');
    const parked = await holds('throws.parked', 2).then(() => rabbit.take('throws.parked', 2));
    const reasons = parked.map(({ properties }) => properties.headers['x-headroom-reason']).sort();
    assert.match(reasons[0], /could not be sent into the flow/);
    assert.match(reasons[1], /not settled in 2 s/);
  });

  test('an empty array, for which split sends nothing, steps aside at once', async (t) => {
    const tab = openTab(t, red, 'empty');
    await rabbit.fill('empty', 2, { body: (index) => ['[]', '[7]'][index], properties: json });
    await tab.deploy([
      ...consuming(rabbit.url, { queue: 'empty', attempts: 1 }, ['split']),
      { id: 'split', type: 'split', wires: [['ack', 'done']] },
    ]);
    assert.equal((await tab.next('done')).payload, 7);
    await tab.status('consumer', /1 parked: send empty arrays/);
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

describe('ack by result', { concurrency: 4 }, () => {
  const calling = (queue, service, settings, result) => [
    ...consuming(rabbit.url, { queue, ...settings }, ['call', 'sent']),
    service.node,
    acking('result', { action: 'result', delay: 0.1, attempts: 2, ...result }),
  ];
  const accepted = ({ calls }) => new Set(calls.filter(({ status }) => status === 200).map(({ body }) => body));

  test('2xx acks, 4xx parks at once, 5xx and 408 after their attempts, and 429 and 503 use none', async (t) => {
    const tab = openTab(t, red, 'codes');
    const codes = [200, 404, 500, 408, 429, 503, 204];
    const made = (code) => service.calls.filter(({ body }) => body === String(code)).length;
    const service = await startService(t, (code) => (/429|503/.test(code) && made(code) >= 3 ? 200 : Number(code)));
    await rabbit.fill('codes', codes.length, { body: (index) => String(codes[index]) });
    await tab.deploy(calling('codes', service), ['result']);
    await until(() => accepted(service).size === 3);
    await holds('codes.parked', 3);
    assert.deepEqual(codes.map(made), [1, 1, 2, 2, 4, 4, 1]);

    const total = (result) => tab.received('samples').reduce((sum, { consumer }) => sum + consumer.results[result], 0);
    await until(() => total('accepted') === 5);
    assert.deepEqual([total('refused'), total('failed')], [6, 4]);
  });

  test('no call is made before Retry-After is over', async (t) => {
    const tab = openTab(t, red, 'later');
    const service = await startService(t, (_, calls) => (calls.length ? 200 : [429, { 'Retry-After': '2' }]));
    await rabbit.fill('later', 3);
    await tab.deploy(calling('later', service));
    await until(() => accepted(service).size === 3);
    assert.ok(service.calls[1].at - service.calls[0].at >= 1990);
  });

  test('a timeout, which goes to both Catch and the output, is one failure', async (t) => {
    const tab = openTab(t, red, 'twice');
    const service = await startService(t, () => undefined);
    await rabbit.fill('twice', 1);
    const [broker, consumer, ...rest] = calling('twice', service, {}, { attempts: 3 });
    const hasty = script('hasty', 'msg.requestTimeout = 200; return msg;', ['call', 'sent']);
    await tab.deploy([broker, { ...consumer, wires: [['hasty'], []] }, hasty, ...rest], ['result']);
    await holds('twice.parked', 1);
    assert.deepEqual(attempts(tab.received('sent')), [1, 2, 3]);
  });

  for (const outage of ['refused', 500, 503]) {
    test(`a service that is down (${outage}) gets only probes, and its outage uses no attempts`, async (t) => {
      const [queue, count] = [`down${outage}`, 60];
      const tab = openTab(t, red, queue);
      let down = true;
      const service = await startService(t, () => (down ? outage : 200));
      if (outage === 'refused') service.close();
      await rabbit.fill(queue, count);
      await tab.deploy(calling(queue, service, { prefetch: 3 }, { attempts: 1 }), ['result']);
      assert.equal((await tab.status('consumer', /^service down, probing/)).fill, 'yellow');

      const [before, since] = [tab.received('sent').length, Date.now()];
      await sleep(2000);
      assert.ok(tab.received('sent').length - before <= 5 + (Date.now() - since) / 1000);
      down = false;
      if (outage === 'refused') await service.reopen();
      await until(() => accepted(service).size === count, 'all to be accepted', 60);
      assert.deepEqual(new Set(attempts(tab.received('sent'))), new Set([1]));
    });
  }

  test('an outage uses no attempts of two messages either', async (t) => {
    const tab = openTab(t, red, 'few');
    let down = true;
    const service = await startService(t, () => (down ? 500 : 200));
    await rabbit.fill('few', 2);
    await tab.deploy(calling('few', service, {}, { attempts: 1 }));
    await tab.status('consumer', /^service down, probing: HTTP 500/);
    await until(() => service.calls.length >= 4);
    down = false;
    await until(() => accepted(service).size === 2);
    assert.deepEqual(new Set(attempts(tab.received('sent'))), new Set([1]));
  });

  test('two bad messages that end after the good ones beside them are parked', async (t) => {
    const tab = openTab(t, red, 'last');
    await rabbit.fill('last', 4);
    const work = `
      const held = [...(context.get('held') ?? []), msg];
      const waits = msg.amqp.attempt === 1 && held.length < 4;
      context.set('held', waits ? held : []);
      return waits ? null : [held.map((one) => ({ ...one, statusCode: one.payload < 2 ? 200 : 500 }))];`;
    await tab.deploy([
      ...consuming(rabbit.url, { queue: 'last', prefetch: 4 }, ['work']),
      script('work', work, ['result']),
      acking('result', { action: 'result', delay: 0.1, attempts: 2 }),
    ]);
    await holds('last.parked', 2);
  });

  test('probes reach the good messages behind a long run of bad ones', async (t) => {
    const tab = openTab(t, red, 'run');
    const service = await startService(t, (body) => (Number(body) < 150 ? 500 : 200));
    await rabbit.fill('run', 152);
    await tab.deploy(calling('run', service, {}, { delay: 600 }));
    await until(() => accepted(service).size === 2, 'the good ones to be accepted', 90);
    assert.ok(service.calls.findIndex(({ status }) => status === 200) < 20);
  });

  test('bad messages in a row are not taken for an outage for long', async (t) => {
    const tab = openTab(t, red, 'row');
    const service = await startService(t, (body) => (Number(body) < 12 ? 500 : 200));
    await rabbit.fill('row', 40);
    await tab.deploy(calling('row', service));
    await until(() => accepted(service).size === 28);
    // More good work shows that the service is up.
    const parked = async () => (await rabbit.fill('row', 1, { body: () => '99' }), rabbit.ready('row.parked'));
    await until(async () => (await parked().catch(() => 0)) === 12 || sleep(200), 'all 12 to be parked', 60);
  });
});

describe('order by key', { concurrency: 3 }, () => {
  const reading = (devices) => (index) => JSON.stringify({ device: index % devices, index });
  const byDevice = (messages, device) =>
    messages.filter(({ payload }) => payload.device === device).map(({ payload }) => payload.index);
  const indices = (count, devices, device) => upTo(count).filter((index) => index % devices === device);

  test('keys run in parallel and each stays in order, through retries and compression', async (t) => {
    const tab = openTab(t, red, 'order');
    const properties = { ...json, contentEncoding: 'gzip' };
    await rabbit.fill('order', 600, { body: (index) => gzipSync(reading(12)(index)), properties });
    await tab.deploy([
      ...consuming(rabbit.url, { queue: 'order', prefetch: 50, orderBy: 'payload.device' }, ['slow']),
      script('slow', 'setTimeout(() => node.send(msg), 10 * Math.random());', ['work']),
      ...failing('msg.payload.index % 37 === 0 && msg.amqp.attempt < 3', { delay: 0.02 }),
    ]);
    const done = await tab.take('done', 600);
    for (const device of upTo(12)) assert.deepEqual(byDevice(done, device), indices(600, 12, device));
    assert.ok(tab.received('samples').some(({ consumer }) => consumer.acceptedConcurrency > 3));
    await tab.idle();
  });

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

  test('a property that is missing is said', async (t) => {
    const tab = openTab(t, red, 'typo');
    await rabbit.fill('typo', 1);
    await tab.deploy(consuming(rabbit.url, { queue: 'typo', orderBy: 'payload.devcie' }, ['ack']));
    await tab.status('consumer', /check Order by: msg.payload.devcie is missing/);
  });
});
