// Nothing is acked early, skipped or stalled; and the status tells the truth about the queue.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { consuming, relay, script } from '#support/amqp';
import { scratchFolder } from '#support/install';
import { startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { acking, json, numbers, openTab, quorum, upTo } from '#support/tabs';
import { sleep, until } from '#support/wait';

const userDir = scratchFolder();
let red, rabbit;
before(async () => ([red, rabbit] = await Promise.all([startNodeRed({ userDir }), startRabbit({ management: true })])));
after(async () => {
  await red?.stop();
  await rabbit?.stop();
});

const node = (id, type, settings, ...to) => ({ id, type, ...settings, wires: [to] });
const split = (id, to) => node(id, 'split', { arraySplt: 1, arraySpltType: 'len' }, to);
const joining = (count, to) => node('join', 'join', { mode: 'custom', build: 'array', count: String(count) }, to);
const stream = { arguments: { 'x-queue-type': 'stream' } };
const publish = (exchange, key, body) =>
  rabbit.withChannel((channel) => (channel.publish(exchange, key, Buffer.from(body)), channel.waitForConfirms()));

describe('sequences', { concurrency: 4 }, () => {
  // Each lies between a split of six rows and the probe `rows`, from which the test acks.
  const between = {
    plain: [script('next', 'return msg;', ['rows'])],
    batch: [node('next', 'batch', { mode: 'count', count: 2, overlap: 0 }, 'rows')],
    rewritten: [
      script('next', 'msg.parts = { id: msg._msgid + msg.payload, index: 0, count: 1 }; return msg;', ['rows']),
    ],
    deleted: [script('next', 'delete msg.parts; return msg;', ['rows'])],
    joined: [
      node('next', 'batch', { mode: 'count', count: 2, overlap: 0 }, 'join'),
      node('join', 'join', { mode: 'auto' }, 'rows'),
    ],
    nested: [script('next', 'msg.payload = [1, 2]; return msg;', ['inner']), split('inner', 'rows')],
  };
  const sent = { joined: 3, nested: 12 };

  for (const [name, nodes] of Object.entries(between)) {
    test(`${name}: a split delivery is acked by its last part, and by no clone or repeat before that`, async (t) => {
      const tab = openTab(t, red, name);
      await rabbit.fill(name, 1, { body: () => '[0,1,2,3,4,5]', properties: json });
      await tab.deploy([...consuming(rabbit.url, { queue: name }, ['split']), split('split', 'next'), ...nodes]);
      const [last, ...rest] = (await tab.take('rows', sent[name] ?? 6)).reverse();
      await tab.send('ack', ...rest, ...rest);
      await sleep(400);
      await tab.status('ack', /^0 acked/);
      await tab.send('ack', last);
      await tab.status('ack', /^1 acked/);
      await tab.idle();
    });
  }

  test('a plain join settles all its deliveries and no others, and a failure after it retries them all', async (t) => {
    const tab = openTab(t, red, 'several');
    await rabbit.fill('several', 7);
    await tab.deploy([
      ...consuming(rabbit.url, { queue: 'several', prefetch: 10 }, ['join']),
      joining(3, 'batches'),
      acking('retry', { action: 'requeue', delay: 0.1 }),
    ]);
    const [first, second] = await tab.take('batches', 2);
    await tab.send('ack', first);
    await tab.status('ack', /^3 acked/);
    await tab.send('retry', second);
    await tab.status('retry', /^3 requeued/);
    // Retries keep no order, so two more messages fill the batch of whichever comes last.
    await rabbit.fill('several', 2, { body: (index) => String(7 + index) });
    const rest = (await tab.take('batches', 2)).flatMap(({ payload }) => payload);
    assert.deepEqual(rest.sort(), ['3', '4', '5', '6', '7', '8']);
  });

  test('the header line that a csv node keeps to itself is no unfinished part', async (t) => {
    const tab = openTab(t, red, 'csv');
    await rabbit.fill('csv', 2, { body: () => 'a,b\n1,2\n3,4' });
    await tab.deploy([
      ...consuming(rabbit.url, { queue: 'csv' }, ['split']),
      node('split', 'split', { splt: '\\n', spltType: 'str' }, 'csv'),
      node('csv', 'csv', { spec: 'rfc', sep: ',', hdrin: true, multi: 'one', temp: '', skip: 0 }, 'ack', 'rows'),
    ]);
    await tab.status('ack', /^2 acked/);
    assert.deepEqual((await tab.take('rows', 4))[1].payload, { a: 3, b: 4 });
  });
});

describe('deploys', () => {
  test('what a redeployed node held comes again at once, and what others hold does not', async (t) => {
    const tab = openTab(t, red, 'held');
    await rabbit.fill('held', 2);
    const delay = (id, timeout) =>
      node(id, 'delay', { pauseType: 'delay', timeout, timeoutUnits: 'seconds' }, 'ack', 'done');
    const flow = (timeout) => [
      ...consuming(rabbit.url, { queue: 'held', prefetch: 2 }, ['route', 'got']),
      script(
        'route',
        `/* ${timeout} */ return msg.payload === '0' ? [msg, null] : [null, msg];`,
        ['changed'],
        ['same'],
      ),
      delay('changed', timeout),
      delay('same', 600),
    ];
    await tab.deploy(flow(600));
    await tab.take('got', 2);
    await tab.deploy(flow(0.01));
    const { payload, amqp } = await tab.next('done');
    assert.deepEqual([payload, amqp.attempt, numbers(tab.received('got'))], ['0', 1, [0]]);
  });

  test('nothing is released before a wired adaptive node has set the rate', async (t) => {
    const tab = openTab(t, red, 'paced');
    await rabbit.fill('paced', 2000);
    await tab.deploy([
      ...consuming(rabbit.url, { queue: 'paced', interval: 60 }, ['ack', 'got']),
      node('samples', 'headroom-adaptive', {}, 'junction'),
      node('junction', 'junction', {}, 'consumer'),
    ]);
    assert.equal((await tab.status('consumer', /waiting for the adaptive node/)).fill, 'yellow');
    assert.deepEqual(tab.received('got'), []);
    const since = Date.now();
    await tab.send('samples', { setpoint: 20 });
    await tab.take('got', 21);
    assert.ok(Date.now() - since >= 900);
  });
});

test("the guide's flow holds its rate from the first delivery, also when only the consumer is redeployed", async (t) => {
  const tab = openTab(t, red, 'guide');
  await rabbit.fill('guide', 2000);
  for (const name of ['first', 'second']) {
    const since = Date.now();
    await tab.deploy([
      ...consuming(rabbit.url, { queue: 'guide', interval: 60, name }, ['ack', name]),
      node('samples', 'headroom-adaptive', { setpoint: 20 }, 'consumer'),
    ]);
    await tab.take(name, 21);
    assert.ok(Date.now() - since >= 900);
  }
});

describe('the queue', { concurrency: 4 }, () => {
  test('one that was created says so until a message comes', async (t) => {
    const tab = openTab(t, red, 'typo');
    await tab.deploy(consuming(rabbit.url, { queue: 'odrers' }, ['ack']));
    assert.equal((await tab.status('consumer', /check Queue: it was created/)).fill, 'yellow');
    await tab.logged(/odrers did not exist, and was created/);
    await publish('', 'odrers', 'x');
    assert.equal((await tab.status('consumer', /^[^·]*in flight/)).fill, 'green');
  });

  test('one with arguments of its own is left for its owner to declare again', async (t) => {
    const tab = openTab(t, red, 'owned');
    await rabbit.fill('owned', 1, { declare: quorum({ 'x-max-length': 9, 'x-dead-letter-exchange': 'dead' }) });
    await tab.deploy(consuming(rabbit.url, { queue: 'owned' }, ['ack', 'got']));
    await tab.next('got');
    await rabbit.withChannel((channel) => channel.deleteQueue('owned'));
    await tab.status('consumer', /have its owner declare queue owned again/);
    await rabbit.fill('owned', 1, { body: () => 'new', declare: { maxLength: 5 } });
    assert.equal((await tab.next('got')).payload, 'new');
  });

  test('settings that it ignores are said', async (t) => {
    const tab = openTab(t, red, 'ignored');
    await rabbit.fill('ignored', 0, { declare: quorum({ 'x-message-ttl': 5000 }) });
    const settings = { queue: 'ignored', queueArguments: { 'x-message-ttl': 5000, 'x-dead-letter-exchange': 'dead' } };
    await tab.deploy(consuming(rabbit.url, settings));
    assert.equal((await tab.status('consumer', /ignores x-dead-letter-exchange ·/)).fill, 'yellow');
    await tab.deploy(consuming(rabbit.url, { queue: 'ignored', exclusive: true }));
    assert.equal((await tab.status('consumer', /untick Exclusive: a quorum queue/)).fill, 'yellow');
  });

  test("a changed binding key replaces the old one, and others' bindings stay", async (t) => {
    const tab = openTab(t, red, 'bound');
    const bind = async (bindingKeys) => {
      await tab.deploy(consuming(rabbit.url, { queue: 'bound', exchange: 'amq.topic', bindingKeys }, ['ack', 'got']));
      tab.received('samples').length = 0;
      await until(() => tab.received('samples').some(({ consumer }) => consumer.connected));
    };
    await bind('bound.old');
    await rabbit.withChannel((channel) => channel.bindQueue('bound', 'amq.topic', 'bound.theirs'));
    await bind('bound.new');
    for (const key of ['old', 'theirs', 'new']) await publish('amq.topic', `bound.${key}`, key);
    assert.deepEqual(
      (await tab.take('got', 2)).map(({ payload }) => payload),
      ['theirs', 'new'],
    );
  });

  test('an exchange that is deleted and declared again gets its binding back', async (t) => {
    const tab = openTab(t, red, 'rebound');
    await tab.deploy(consuming(rabbit.url, { queue: 'rebound', exchange: 'fickle' }, ['ack', 'got']));
    await tab.status('consumer', /in flight/);
    await rabbit.withChannel((channel) => channel.deleteExchange('fickle'));
    assert.equal((await tab.status('consumer', /^declare exchange fickle again/)).fill, 'yellow');
    await rabbit.withChannel((channel) => channel.assertExchange('fickle', 'fanout'));
    await tab.status('consumer', /^check Queue/);
    await publish('fickle', '', 'x');
    assert.equal((await tab.next('got')).payload, 'x');
  });

  test('an exchange with no queue name gives a temporary queue, which retries and parks, and goes', async (t) => {
    const tab = openTab(t, red, 'passing');
    const stem = `headroom.${tab.id('consumer')}`;
    await tab.deploy([
      ...consuming(rabbit.url, { exchange: 'amq.fanout' }, ['retry', 'got']),
      acking('retry', { action: 'requeue', delay: 0.05, attempts: 2 }),
    ]);
    assert.equal((await tab.status('consumer', /in flight/)).fill, 'green');
    await publish('amq.fanout', 'news', 'x');
    await tab.status('consumer', /1 parked/);
    await tab.send('consumer', { payload: 'unpark' });
    assert.deepEqual(
      (await tab.take('got', 4)).map(({ topic, amqp }) => topic + amqp.attempt),
      ['news1', 'news2', 'news1', 'news2'],
    );
    await tab.deploy([]);
    const left = async () => (await rabbit.api('GET', 'queues')).filter(({ name }) => name.startsWith(stem));
    await until(async () => (await left()).map(({ name }) => name).join() === `${stem}.due,${stem}.parked`);
  });

  for (const [name, declare, user] of [
    ['classic', { messageTtl: 600_000 }, 'guest'],
    ['quorum', quorum(), 'guest'],
    ['unseen', {}, 'reader'],
  ]) {
    test(`${name}: a single active consumer keeps its place through prefetch changes, with no tick`, async (t) => {
      const [queue, tab] = [`single-${name}`, openTab(t, red, `single${name}`)];
      const single = { ...declare, arguments: { ...declare.arguments, 'x-single-active-consumer': true } };
      await rabbit.fill(queue, 300, { declare: single });
      const url = user === 'guest' ? rabbit.url : await readOnlyUrl();
      const flow = consuming(url, { queue, prefetch: 5, rateLimit: 150 }, ['got', 'ack']);
      await tab.deploy(flow);
      await until(() => tab.received('got').length);
      await tab.deploy([...flow, { ...flow[1], id: 'standby', wires: [['taken', 'ack'], []] }]);
      await tab.status('standby', /in flight/);
      for (let round = 0; round < 10; round++) await tab.send('consumer', { payload: 2 + round }).then(() => sleep(30));
      assert.deepEqual(numbers(await tab.take('got', 300)), upTo(300));
      assert.deepEqual(tab.received('taken'), []);
    });
  }
});

async function readOnlyUrl() {
  await rabbit.api('PUT', 'users/reader', { password: 'secret', tags: '' });
  await rabbit.api('PUT', 'permissions/%2F/reader', { configure: '^$', write: '^$', read: '.*' });
  return rabbit.url.replace('//', '//reader:secret@');
}

describe('streams', { concurrency: 3 }, () => {
  test('prefetch changes and a reconnect skip nothing, for a user who may only read', async (t) => {
    const tab = openTab(t, red, 'log');
    const network = await relay(t, rabbit.port);
    const url = (await readOnlyUrl()).replace(String(rabbit.port), new URL(network.url).port);
    await rabbit.fill('log', 5, { declare: stream, body: () => 'before' });
    await tab.deploy(consuming(url, { queue: 'log', prefetch: 5, rateLimit: 200 }, ['ack', 'got']));
    await tab.status('consumer', /in flight/);
    await rabbit.fill('log', 200, { declare: stream });
    await until(() => tab.received('got').length > 20);
    await tab.send('consumer', { payload: 20 });
    await until(() => tab.received('got').length > 60);
    network.cut();
    await until(() => tab.received('got').at(-1).payload === '199');
    assert.deepEqual([...new Set(numbers(tab.received('got')))], upTo(200));
  });

  test('reading starts at a time', async (t) => {
    const tab = openTab(t, red, 'since');
    await rabbit.fill('since', 3, { declare: stream, body: () => 'before' });
    await sleep(1100);
    const streamTime = new Date().toISOString();
    await rabbit.fill('since', 3, { declare: stream });
    await tab.deploy(consuming(rabbit.url, { queue: 'since', streamStart: 'time', streamTime }, ['ack', 'got']));
    assert.deepEqual(numbers(await tab.take('got', 3)), [0, 1, 2]);
  });
});

test("what is held for nearly the broker's consumer timeout is given back, and keeps its queue, order and count", async (t) => {
  const kinds = {
    autodelete: { autoDelete: true },
    single: { autoDelete: true, arguments: { 'x-single-active-consumer': true } },
    replicated: quorum(),
    exclusive: { autoDelete: true },
  };
  const tabs = [];
  for (const [kind, declare] of Object.entries(kinds)) {
    const tab = openTab(t, red, `long${kind}`);
    const exclusive = kind === 'exclusive';
    await rabbit.fill(`long-${kind}`, 200, { declare });
    await tab.deploy([
      ...consuming(rabbit.url, { queue: `long-${kind}`, orderBy: 'topic', ceiling: 4, exclusive }, ['work']),
      script(
        'work',
        "return msg.payload === '0' && !flow.get('mended') ? [null, msg] : [msg];",
        ['ack', 'done'],
        ['retry'],
      ),
      acking('retry', { action: 'requeue', delay: 1100 }),
      script('mend', "flow.set('mended', true);"),
    ]);
    await tab.status('consumer', /199 waiting, 1 to retry/);
    await tab.send('mend', {});
    tabs.push(tab);
  }
  // The timers stay as they are, so only a redelivery can bring the retry forward.
  await red.evaluate(() => {
    const now = performance.now.bind(performance);
    performance.now = () => now() + 26 * 60_000;
  });
  for (const tab of tabs) {
    const done = await tab.take('done', 200);
    assert.deepEqual([numbers(done), done[0].amqp.attempt], [upTo(200), 2]);
  }
});

test('after a restart a stream gives what was unsettled, then what is new, and nothing else', async () => {
  await rabbit.fill('resumed', 10, { declare: stream });
  await red.deploy(consuming(rabbit.url, { queue: 'resumed', prefetch: 20, streamStart: 'first' }));
  await red.send('ack', ...(await red.take('got', 10)).filter(({ payload }) => !['3', '7'].includes(payload)));
  await red.stop();
  await rabbit.fill('resumed', 1, { declare: stream, body: () => '10' });
  red = await startNodeRed({ userDir });
  assert.deepEqual(numbers(await red.take('got', 3)), [3, 7, 10]);
});
