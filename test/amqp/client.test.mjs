import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { consuming, publishing } from '#support/amqp';
import { scratchFolder } from '#support/install';
import { startNodeRed } from '#support/node-red';
import { certificate } from '#support/proxy';
import { startRabbit } from '#support/rabbitmq';
import { freePort, sleep } from '#support/wait';

const [folder, tlsPort] = [scratchFolder(), await freePort()];
const files = certificate('IP:127.0.0.1');
writeFileSync(join(folder, 'cert'), files.cert);
const config = `listeners.ssl.1 = 127.0.0.1:${tlsPort}\nssl_options.certfile = $HOME/cert\nssl_options.keyfile = $HOME/key`;

let red, rabbit;
before(async () => ([red, rabbit] = await Promise.all([startNodeRed(), startRabbit({ config, files })])));
after(async () => {
  await red?.stop();
  await rabbit?.stop();
});

const publisher = (settings) => ({
  id: 'publisher',
  type: 'headroom-publisher',
  broker: 'broker',
  ...settings,
  wires: [['confirmed']],
});
const connected = () => red.status('consumer', /in flight/);
const caught = async () => (await red.next('catch')).error.message;

test('bodies and properties come back as they went, through a binding that outlives the flow', async () => {
  const settings = {
    queue: 'bound',
    prefetch: 9,
    exchange: 'shop',
    bindingKeys: 'order.*',
    queueArguments: { 'x-message-ttl': 60_000 },
  };
  await red.deploy([...consuming(rabbit.url, settings, ['ack', 'got']), publisher({ exchange: 'shop' })]);
  await connected();
  const payloads = ['żółć', { a: [1] }, Buffer.from([0, 255, 128]), 7, ''];
  const properties = { correlationId: 'c', priority: 3, headers: { region: 'eu' } };
  await red.send('publisher', ...payloads.map((payload) => ({ payload, topic: 'order.new', amqp: { properties } })));
  const got = await red.take('got', payloads.length);
  await red.take('confirmed', payloads.length);
  assert.deepEqual(
    got.map(({ payload }) => payload),
    payloads,
  );
  const { correlationId, priority, headers } = got[0].amqp.properties;
  assert.deepEqual([got[0].topic, { correlationId, priority, headers }], ['order.new', properties]);

  await red.deploy([{ id: 'broker', type: 'headroom-broker', url: rabbit.url }, publisher({ exchange: 'shop' })]);
  await red.send('publisher', { payload: 1, topic: 'order.old' }, { payload: 2, topic: 'refund' });
  assert.equal((await red.next('confirmed')).payload, 1);
  assert.match(await caught(), /unroutable: exchange "shop" has no route for "refund"/);
  await rabbit.withChannel((channel) => channel.assertQueue('bound', { arguments: settings.queueArguments }));
  assert.equal(await rabbit.ready('bound'), 1);
  await rabbit.withChannel((channel) => channel.bindQueue('bound', 'shop', 'refund'));
  assert.equal((await red.next('confirmed')).payload, 2);
});

test('TLS works with a private CA, and the second address of a cluster when the first is down', async () => {
  await rabbit.fill('secure', 1);
  const url = [`amqp://127.0.0.1:${await freePort()}`, `amqp://127.0.0.1:${tlsPort}`];
  const tls = { id: 'tls', type: 'tls-config', cert: '', key: '', ca: join(folder, 'cert'), verifyservercert: true };
  await red.deploy([...consuming(url, { queue: 'secure' }, ['got'], { tls: 'tls' }), tls]);
  assert.equal((await red.next('got')).payload, '0');
  await red.deploy(consuming(`amqps://127.0.0.1:${tlsPort}`, { queue: 'secure' }));
  await red.status('consumer', /self.signed/);
});

test('a refused login is shown, and its credentials are not', async () => {
  await red.deploy(consuming(rabbit.url.replace('//', '//mallory:swordfish@'), { queue: 'any' }));
  const { text, fill } = await red.status('consumer', /refused/i);
  assert.equal(fill, 'red');
  assert.doesNotMatch(text + red.log, /swordfish|mallory/);
});

test('a flow that drops a delivery, or has no ack node, says so; the delivery comes again', async () => {
  await rabbit.fill('dropped', 1);
  const flow = consuming(rabbit.url, { queue: 'dropped', ackTimeout: 2 });
  await red.deploy(flow.slice(0, 2));
  await red.status('consumer', /add an ack node/);
  await red.deploy(flow);
  await red.status('consumer', /does every path reach an ack node/);
  assert.match(await caught(), /not settled in 2 s/);
  assert.equal((await red.take('got', 2))[1].amqp.redelivered, true);
  // Its next timeout must not reach the next test.
  await red.deploy([]);
});

test('a split delivery is acked by its last part, or after a join; acking twice or a clone does no more', async () => {
  await rabbit.fill('parts', 4, { body: () => '[1,2,3]', properties: { contentType: 'application/json' } });
  const split = { id: 'split', type: 'split', arraySplt: 1, arraySpltType: 'len', wires: [['got']] };
  const join = { id: 'join', type: 'join', mode: 'auto', wires: [['ack']] };
  await red.deploy([...consuming(rabbit.url, { queue: 'parts' }, ['split']), split, join]);
  const parts = await red.take('got', 3);
  await red.send('ack', parts[0], parts[0], parts[2]);
  await sleep(200);
  assert.deepEqual(red.received('got'), []);
  await red.send('ack', parts[1], ...parts);
  await red.send('join', ...(await red.take('got', 3)));
  await red.take('got', 3);
  await red.status('ack', /^2 acked/);
  assert.equal(await rabbit.ready('parts'), 1);
  assert.deepEqual(red.errors(), []);
});

test('a publisher that the broker blocks says why, and goes on when it is let go', async () => {
  await rabbit.fill('blocked', 0);
  await red.deploy(publishing(rabbit.url, { routingKey: 'blocked' }));
  await rabbit.ctl('set_vm_memory_high_watermark', 'absolute', '1MB');
  await red.send('publisher', { payload: 1 }, { payload: 2 });
  assert.equal((await red.status('publisher', /blocked by the broker: low on memory/)).fill, 'yellow');
  await rabbit.ctl('set_vm_memory_high_watermark', '0.6');
  assert.equal((await red.status('publisher', /^2 confirmed$/)).fill, 'green');
});
