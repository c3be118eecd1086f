// What is special to queues on this machine. What they share with RabbitMQ is tested on both.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { numbers, script } from '#support/amqp';
import { act, outboxOf, publishingLocally, untilStored } from '#support/disk';
import { scratchFolder } from '#support/install';
import { startNodeRed } from '#support/node-red';
import { sleep, until } from '#support/wait';

const userDir = scratchFolder();
let red;
before(async () => (red = await startNodeRed({ userDir })));
after(() => red?.stop());

const consumer = (queue, to, more) => [
  {
    id: 'consumer',
    type: 'headroom-consumer',
    broker: 'broker',
    queue,
    prefetch: 50,
    interval: 0.2,
    ...more,
    wires: [to, []],
  },
  { id: 'ack', type: 'headroom-ack', wires: [] },
];
const payloadsOf = (messages) => messages.map(({ payload }) => payload);
const publish = (payloads, target = red) => target.send('publisher', ...payloads.map((payload) => ({ payload })));

test('a flow with no local queue and no outbox makes no store', async () => {
  await red.deploy(publishingLocally({ outbox: false }, { mode: 'amqp', url: 'amqp://127.0.0.1:1' }));
  await red.status('publisher', /^Start the broker/);
  assert.equal(existsSync(join(userDir, 'headroom/queues.mdb')), false);
});

test('kill -9 under load loses nothing that was confirmed, and the rest comes in order', async () => {
  await red.deploy([
    ...publishingLocally({ routingKey: 'killed' }),
    ...consumer('killed', ['work'], { prefetch: 5 }),
    script('work', 'setTimeout(() => node.send([msg, msg]), 5);', ['done'], ['ack']),
  ]);
  // A probe's last messages may die with the process, so what reaches the two probes is noted in files.
  const notes = scratchFolder();
  await red.evaluate((RED, notes) => {
    for (const id of ['confirmed', 'done']) {
      RED.nodes.getNode(id).receive = ({ payload }) =>
        require('node:fs').appendFileSync(`${notes}/${id}`, `${payload}\n`);
    }
    let payload = 0;
    const publishOne = () => RED.nodes.getNode('publisher').receive({ payload: payload++ });
    setInterval(() => payload < 20_000 && Array.from({ length: 20 }, publishOne), 1);
  }, notes);
  const noted = (id) =>
    existsSync(join(notes, id)) ? readFileSync(join(notes, id), 'utf8').split('\n').slice(0, -1) : [];
  await until(() => noted('confirmed').length > 2000 && noted('done').length > 50);
  await red.stop('SIGKILL');
  const [confirmed, done] = ['confirmed', 'done'].map((id) => noted(id).map(Number));

  red = await startNodeRed({ userDir });
  await red.status('consumer', /in flight/);
  await red.send('consumer', { payload: 500 });
  await untilStored(red, 0, 90);
  const rest = payloadsOf(red.received('done'));
  assert.deepEqual([confirmed, done], [numbers(confirmed.length), numbers(done.length)]);
  assert.deepEqual(rest, numbers(rest.length, rest[0]));
  assert.ok(rest[0] <= done.length, `${done.length} were done, and ${rest[0]} came next`);
  assert.ok(rest.at(-1) >= confirmed.at(-1));
});

test('a queue with waiting messages, a retry and a running consumer writes nothing while idle', async () => {
  await red.deploy([
    ...publishingLocally(),
    ...consumer('idle', ['ack']).with(1, { id: 'ack', type: 'headroom-ack', action: 'requeue', delay: 600, wires: [] }),
  ]);
  await red.send('publisher', { topic: 'idle', payload: 1 }, { topic: 'nobody', payload: 2 });
  await until(async () => (await red.status('consumer')).text.includes('retry'));
  const folder = join(userDir, 'headroom');
  const times = () => String(readdirSync(folder).map((name) => [name, statSync(join(folder, name)).mtimeMs]));
  const isQuiet = async () => times() === (await sleep(2000).then(times));
  await until(isQuiet, 'two seconds with no write');

  const { groups } = await outboxOf(red);
  assert.deepEqual(groups.map(({ routingKey, count, reason }) => [routingKey, count, reason]).sort(), [
    ['idle', 1, 'They wait for their consumer'],
    ['nobody', 1, 'No running consumer reads this queue'],
  ]);
  assert.deepEqual(await act(red, 'discard', { id: 'nobody' }), { deleted: 1 });
});

test('two consumers with Order by keep the order between them', async () => {
  const [first, ack] = consumer('ordered', ['work'], { orderBy: 'topic' });
  await red.deploy([
    ...publishingLocally({ routingKey: 'ordered' }),
    ...[first, { ...first, id: 'second' }, ack],
    script('work', 'setTimeout(() => node.send([msg, msg]), msg.payload % 2 ? 0 : 10);', ['done'], ['ack']),
  ]);
  await publish(numbers(20));
  assert.deepEqual(payloadsOf(await red.take('done', 20)), numbers(20));
});

test('a full queue sends new messages to Catch, or drops the oldest and says so', async () => {
  const bodies = numbers(15).map((number) => `${number}`.padEnd(100_000));
  await red.deploy(publishingLocally({ routingKey: 'full' }, { folder: 'small/one', sizeLimit: 1 }));
  await publish(bodies);
  assert.deepEqual(payloadsOf(await red.take('catch', 6)), bodies.slice(9));
  assert.equal((await red.status('publisher', /^Raise the broker's Size limit/)).fill, 'red');
  assert.ok(existsSync(join(userDir, 'small/one/queues.mdb')));

  await red.deploy([
    ...publishingLocally({ routingKey: 'full' }, { folder: 'small/one', sizeLimit: 1, whenFull: 'dropOldest' }),
    ...consumer('full', ['got', 'ack'], { autoStart: false }),
  ]);
  await publish(bodies.slice(9));
  await red.status('publisher', /^6 confirmed, 6 dropped$/);
  await red.logged(/The oldest messages of "full" are dropped/);
  await red.send('consumer', { payload: 'start' });
  assert.deepEqual(payloadsOf(await red.take('got', 9)), bodies.slice(6));
});

test('a publisher that found the queue full turns green when the queue is emptied, without a new message', async () => {
  await red.deploy([
    ...publishingLocally({ routingKey: 'full' }, { folder: 'small/two', sizeLimit: 1 }),
    ...consumer('full', ['ack'], { autoStart: false }),
  ]);
  await publish(Array(3).fill('x'.repeat(400_000)));
  await red.status('publisher', /^Raise the broker's Size limit/);
  await red.send('consumer', { payload: 'start' });
  assert.equal((await red.status('publisher', /^2 confirmed, 1 failed$/)).fill, 'green');
});

test('settings that need RabbitMQ are refused by name, and so is a message with no queue', async () => {
  for (const [settings, problem] of [
    [{ exchange: 'amq.topic' }, /^Exchange needs RabbitMQ/],
    [{ destination: 'broadcast' }, /^Send needs RabbitMQ/],
  ]) {
    await red.deploy(publishingLocally(settings));
    assert.equal((await red.status('publisher', problem)).fill, 'red');
  }
  await red.deploy(publishingLocally({ persistent: false }));
  await publish([1]);
  assert.match((await red.next('catch')).error.message, /^Set Routing key or msg.topic/);
});

test('a publisher on a simulated broker says that nothing is sent', async () => {
  await red.deploy(publishingLocally({}, { mode: 'simulated' }));
  await publish([1]);
  assert.equal((await red.status('publisher', /nothing is sent/)).fill, 'yellow');
  await until(() => /\[warn\].*nothing is sent/.test(red.log));
});

test('a publisher that feeds the queue of its own consumer says so, and one that feeds another does not', async () => {
  const flow = (settings) => [
    ...publishingLocally({ ...settings, wires: [['ack']] }, { folder: 'loop' }),
    ...consumer('circle', ['publisher'], { rateLimit: 20 }),
  ];
  await red.deploy(flow({}));
  await red.send('publisher', { topic: 'circle', payload: 1, amqp: [] });
  assert.equal((await red.status('publisher', /^Check Routing key: messages go back to "circle"/)).fill, 'yellow');
  await red.logged(/\[warn\].*go back to "circle"/);
  await red.deploy(flow({ routingKey: 'onward' }));
  assert.equal((await red.status('publisher', /^[1-9] confirmed$/)).fill, 'green');
});

test('a request is answered, and fails at once when the server parks it', async () => {
  await red.deploy([
    ...publishingLocally({ destination: 'reply', wires: [['ack']] }),
    ...consumer('square', ['work']),
    script(
      'work',
      'return msg.payload < 0 ? [null, msg] : [{ ...msg, payload: msg.payload ** 2 }];',
      ['publisher'],
      ['park'],
    ),
    { id: 'park', type: 'headroom-ack', action: 'park', wires: [] },
    { id: 'request', type: 'headroom-request', broker: 'broker', routingKey: 'square', wires: [['answer']] },
  ]);
  await red.send('request', ...[-1, ...numbers(100)].map((payload) => ({ payload })));
  assert.deepEqual(
    payloadsOf(await red.take('answer', 100)),
    numbers(100).map((number) => number ** 2),
  );
  await until(() => red.errors().some((text) => text.startsWith('Check the server, which has parked the request')));
});

test('a second Node-RED is refused the folder, and takes over when the first is killed', async (t) => {
  const folder = scratchFolder();
  const flow = (autoStart) => [
    ...publishingLocally({ routingKey: 'one' }, { folder }),
    ...consumer('one', ['got', 'ack'], { autoStart }),
    { id: 'far', type: 'headroom-broker', url: 'amqp://127.0.0.1:1', folder },
    { id: 'uplink', type: 'headroom-publisher', broker: 'far', routingKey: 'far', wires: [] },
  ];
  const second = await startNodeRed();
  t.after(() => second.stop());
  await red.deploy(flow(false));
  await publish(numbers(100));
  await red.take('confirmed', 100);

  await second.deploy(flow(true));
  for (const id of ['publisher', 'consumer', 'uplink']) {
    assert.equal((await second.status(id, /Stop the other Node-RED/)).fill, 'red');
  }
  await publish([-1], second);
  await until(() => second.errors().some((text) => /another Node-RED uses .*not published/.test(text)));
  assert.deepEqual(second.received('got'), []);

  await red.stop('SIGKILL');
  assert.deepEqual(payloadsOf(await second.take('got', 100)), numbers(100));
  await second.status('uplink', /^Start the broker/);
});

test('with readOnly the statuses say that this is why nothing is stored', async (t) => {
  const locked = await startNodeRed({ settings: { readOnly: true } });
  t.after(() => locked.stop());
  await locked.deploy([
    ...publishingLocally({ routingKey: 'any' }),
    ...consumer('any', []),
    { id: 'far', type: 'headroom-broker', url: 'amqp://127.0.0.1:1' },
    { id: 'uplink', type: 'headroom-publisher', broker: 'far', wires: [] },
  ]);
  for (const id of ['publisher', 'consumer', 'uplink']) await locked.status(id, /readOnly .*nothing is stored/);
  assert.equal(existsSync(join(locked.userDir, 'headroom')), false);
});
