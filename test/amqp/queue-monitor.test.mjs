import assert from 'node:assert/strict';
import { after, afterEach, before, test } from 'node:test';
import { startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { monitoring } from '#support/live-scaling';
import { freePort, until } from '#support/wait';

let red, rabbit;
before(async () => {
  const options = { management: true, config: 'collect_statistics_interval = 500' };
  [red, rabbit] = await Promise.all([startNodeRed(), startRabbit(options)]);
});
after(async () => {
  await red?.stop();
  await rabbit?.stop();
});

// A monitor must have sent its last sample before the next test empties the probes.
afterEach(() => red.deploy([]));

const sampleWith = (check) =>
  until(() => red.received('samples').find(({ fleet }) => check(fleet.queue)), String(check), 60);

test('with the management API a sample has the work in progress and the rates', async () => {
  await rabbit.fill('busy', 10);
  await red.deploy(monitoring(rabbit, 'busy', { interval: 0.2 }));
  await rabbit.withChannel(async (channel) => {
    const taken = [];
    await channel.prefetch(3);
    await channel.consume('busy', (message) => taken.push(message));
    const { payload, fleet } = await sampleWith(({ inProgress }) => inProgress === 3);
    assert.deepEqual([payload, fleet.queue.backlog, fleet.ready, fleet.min], [7, 7, 0, 0]);
    await red.status('monitor', /^7 waiting, 3 in progress, 0 ready$/);
    channel.ack(taken[0]);
    channel.sendToQueue('busy', Buffer.from('more'));
    await sampleWith(({ finished }) => finished > 0);
    await sampleWith(({ arrived }) => arrived > 0);
  });
  assert.deepEqual(red.errors(), []);
});

test('without it a sample has the backlog alone, and the status says so', async () => {
  await rabbit.fill('plain', 4);
  const managementUrl = `http://127.0.0.1:${await freePort()}`;
  await red.deploy(monitoring({ url: rabbit.url, managementUrl }, 'plain', { interval: 0.2 }));
  assert.deepEqual((await sampleWith(({ backlog }) => backlog === 4)).fleet.queue, { backlog: 4 });
  await red.status('monitor', /backlog only, no management API/);
  await rabbit.withChannel((channel) => channel.purgeQueue('plain'));
  await sampleWith(({ backlog }) => backlog === 0);
});

test('a message that meets a fleet at zero brings one sample at once', async () => {
  await rabbit.fill('asleep', 0, { declare: { arguments: { 'x-queue-type': 'quorum' } } });
  await red.deploy(monitoring(rabbit, 'asleep', { interval: 3600 }));
  await red.send('monitor', { topic: 'asked' });
  assert.equal((await red.next('samples')).payload, 0);
  await rabbit.fill('asleep', 1, { declare: { arguments: { 'x-queue-type': 'quorum' } } });
  assert.equal((await red.next('samples')).payload, 1);
  await red.send('monitor', { topic: 'asked' });
  assert.equal((await red.next('samples')).topic, 'asked');
  assert.equal((await rabbit.take('asleep', 1))[0].fields.redelivered, false);
});

test('an empty queue that allows no basic.get reads 0 too', async () => {
  const declare = { arguments: { 'x-queue-type': 'quorum', 'x-single-active-consumer': true } };
  await rabbit.fill('single', 0, { declare });
  await red.deploy(monitoring(rabbit, 'single', { interval: 0.2 }));
  await red.take('samples', 3);
  assert.deepEqual(red.errors(), []);
});

test('a missing queue and a lost broker give no sample, and say why', async () => {
  await red.deploy(monitoring(rabbit, 'later', { interval: 0.2 }));
  assert.equal((await red.status('monitor', /^Check Queue.*no queue 'later'/)).fill, 'yellow');
  assert.deepEqual(red.received('samples'), []);
  await rabbit.fill('later', 2);
  await sampleWith(({ backlog }) => backlog === 2);
  red.received('samples').length = 0;
  await rabbit.kill();
  await red.status('monitor', /^Start the broker/);
  assert.ok(red.received('samples').every(({ payload }) => payload === 2));
});

test('a simulated fleet of workers needs no broker', async () => {
  await red.deploy([
    { id: 'model', type: 'headroom-fleet', provider: 'simulated', workload: 'queue', speed: 100 },
    { id: 'monitor', type: 'headroom-queue-monitor', fleet: 'model', wires: [['samples']] },
    { id: 'load', type: 'headroom-load', fleet: 'model', profile: 'constant', wires: [[]] },
  ]);
  await red.send('load', { payload: 'start' });
  await sampleWith((queue) => queue?.arrived > 0);
});
