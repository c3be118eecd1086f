// Nothing is lost, whatever fails.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { consuming, numbers, publishing, relay, script } from '#support/amqp';
import { scratchFolder } from '#support/install';
import { startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { sleep, until } from '#support/wait';

const userDir = scratchFolder();
let red, rabbit;
before(async () => ([red, rabbit] = await Promise.all([startNodeRed({ userDir }), startRabbit()])));
after(async () => {
  await red?.stop();
  await rabbit?.stop();
});

const publisher = { id: 'publisher', type: 'headroom-publisher', broker: 'broker', wires: [['confirmed']] };

/** Gathers a probe's payloads as they come, since a deploy or a restart empties the probe. */
function gather(probe, into) {
  red.child.on('message', (event) => event.probe === probe && into.add(event.msg.payload));
}

test('50,000 persistent messages all get through a killed broker, a bad network, redeploys and a killed Node-RED', async (t) => {
  // RabbitMQ 3.10 can forget a queue that was declared just before a crash. A clean stop writes the declaration to disk.
  await rabbit.fill('numbers', 0);
  await rabbit.ctl('stop_app');
  await rabbit.ctl('start_app');
  const network = await relay(t, rabbit.port);
  const flow = (prefetch) => [
    ...consuming(network.url, { queue: 'numbers', prefetch, rateLimit: 3000 }, ['work'], { heartbeat: 1 }),
    // The ack comes a little after the work is known to the test, as it would after a database's commit.
    script(
      'work',
      'node.send([{ payload: msg.payload }, null]); setTimeout(() => node.send([null, msg]), 50);',
      ['done'],
      ['ack', 'ack'],
    ),
    { ...publisher, routingKey: 'numbers' },
  ];
  const [confirmed, done] = [new Set(), new Set()];
  const more = (set, count, from = set.size) =>
    until(
      () => set.size >= from + count,
      () => `${count} more than ${from}, at ${set.size}`,
      120,
    );
  gather('confirmed', confirmed);
  gather('done', done);
  await red.deploy(flow(300));
  await red.status('consumer', /in flight/);
  await red.send('publisher', ...Array.from({ length: 50_000 }, (_, payload) => ({ payload })));

  await more(confirmed, 1000);
  await rabbit.kill();
  assert.equal((await red.status('consumer', /reconnecting/)).fill, 'red');
  await rabbit.start();
  await more(confirmed, 1000);
  network.cut();
  await more(confirmed, 50_000, 0);
  const faults = [
    network.freeze,
    network.cut,
    () => red.deploy(flow(300)),
    () => red.deploy(flow(200), { type: 'nodes' }),
    async () => {
      await red.stop('SIGKILL');
      red = await startNodeRed({ userDir });
      gather('done', done);
      for (const { payload } of red.received('done')) done.add(payload);
    },
  ];
  for (const fault of faults) {
    await more(done, 1500);
    await fault();
  }
  await more(done, 50_000, 0);
  await red.status('consumer', /0 of 200 in flight, 0 waiting/);
});

test('an ack from before a reconnect settles nothing, and a deleted queue is declared again', async (t) => {
  const network = await relay(t, rabbit.port);
  await rabbit.fill('stale', 2);
  await red.deploy(consuming(network.url, { queue: 'stale' }));
  const old = await red.next('got');
  network.cut();
  assert.equal((await red.next('got')).payload, '0');
  await red.send('ack', old);
  await sleep(200);
  assert.deepEqual(red.received('got'), []);

  await rabbit.withChannel((channel) => channel.deleteQueue('stale'));
  await until(() =>
    rabbit.ready('stale').then(
      () => true,
      () => false,
    ),
  );
  await rabbit.fill('stale', 1, { body: () => 'new' });
  assert.equal((await red.next('got')).payload, 'new');
});

test('sockets, listeners and heap do not grow over 200 redeploys', async (t) => {
  const network = await relay(t, rabbit.port);
  const flow = [
    ...consuming(network.url, { queue: 'again', prefetch: 5 }, ['ack', 'got']),
    { ...publisher, routingKey: 'again' },
  ];
  await rabbit.fill('again', 0);
  const footprint = async (rounds) => {
    while (rounds--) {
      await red.deploy(flow);
      await red.send('publisher', { payload: rounds });
      await Promise.all([red.next('got'), red.next('confirmed')]);
    }
    await red.deploy([]);
    await until(() => network.sockets.size === 0);
    await sleep(500);
    return red.evaluate((RED) => {
      globalThis.gc();
      const listeners = RED.events.eventNames().reduce((sum, name) => sum + RED.events.listenerCount(name), 0);
      return { listeners, handles: process.getActiveResourcesInfo().length, heap: process.memoryUsage().heapUsed };
    });
  };
  const [early, late] = [await footprint(20), await footprint(200)];
  assert.equal(late.listeners, early.listeners);
  assert.ok(late.handles <= early.handles + 2);
  assert.ok(late.heap - early.heap < 4e6, `${late.heap - early.heap} bytes more`);
});

test('stored messages wait for the binding of their one key, or go when they are made a broadcast', async (t) => {
  const network = await relay(t, rabbit.port);
  network.down();
  const route = { exchange: 'amq.direct', routingKey: 'unbound' };
  await red.deploy(publishing(network.url, route));
  await red.send('publisher', ...numbers(5).map((payload) => ({ payload })));
  await red.status('publisher', /^5 waiting: Start/);
  await network.up();
  await red.status('publisher', /^5 waiting: Bind a queue/);
  assert.match((await red.next('catch')).error.message, /The message waits, and is sent again$/);

  await red.deploy(publishing(network.url, { ...route, destination: 'broadcast' }));
  await red.take('confirmed', 5);
});
