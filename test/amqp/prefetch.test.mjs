// A prefetch that holds, on every kind of queue.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { Random } from '#src/lab/random';
import { consuming, script } from '#support/amqp';
import { mean } from '#support/experiments';
import { startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { sleep, until } from '#support/wait';

let red, rabbit;
before(async () => ([red, rabbit] = await Promise.all([startNodeRed(), startRabbit()])));
after(async () => {
  await red?.stop();
  await rabbit?.stop();
});

const single = { arguments: { 'x-single-active-consumer': true } };
const kinds = {
  classic: {},
  quorum: { declare: { arguments: { 'x-queue-type': 'quorum' } } },
  'auto-delete': { declare: { autoDelete: true } },
  'single-active': { declare: single, settings: {} },
  exclusive: { settings: { exclusive: true } },
};
const numbers = (messages) => messages.map(({ payload }) => Number(payload));
const upTo = (length) => Array.from({ length }, (_, index) => index);

for (const [kind, { declare, settings }] of Object.entries(kinds)) {
  test(`${kind}: work in flight and the broker's unacked count follow each change`, async () => {
    await rabbit.fill(kind, 500, { declare });
    await red.deploy(consuming(rabbit.url, { queue: kind, prefetch: 10, ...settings }));
    const got = red.received('got');
    let acked = 0;
    const ack = (count) => red.send('ack', ...got.slice(acked, (acked += count)));
    const expect = async (inFlight, maxUnacked) => {
      await until(() => got.length - acked >= inFlight, `${inFlight} in flight`);
      let unacked;
      await until(
        async () => (unacked = 500 - acked - (await rabbit.ready(kind))) <= (settings ? 32 : maxUnacked),
        () => `at most ${maxUnacked} unacked, not ${unacked}`,
      );
      await sleep(100);
      assert.equal(got.length - acked, inFlight);
    };
    await expect(10, 10);
    await red.send('consumer', { payload: 30 });
    // The messages of the old window do not count against the new one.
    await expect(30, 40);
    await red.send('consumer', { payload: 5 }, { payload: 0 });
    await ack(20);
    await expect(10, 21);
    await ack(8);
    await expect(5, 13);
    for (const maxUnacked of [10, 10, 10, 10, 5]) {
      await ack(5);
      await expect(5, maxUnacked);
    }
    assert.deepEqual(numbers(got), upTo(got.length));
    assert.ok(got.every(({ amqp }) => !amqp.redelivered));
    assert.match(red.errors().join(), /a prefetch must be from 1/);
  });

  test(`${kind}: under a fast-changing prefetch, order is kept and nothing is hoarded or repeated`, async () => {
    const queue = `busy-${kind}`;
    await rabbit.fill(queue, 1200, { declare });
    await red.deploy([
      ...consuming(rabbit.url, { queue, prefetch: 20, ...settings }, ['got', 'work']),
      script('work', 'setTimeout(() => node.send(msg), 3 * Math.random());', ['ack']),
    ]);
    const [got, random] = [red.received('got'), new Random(1)];
    while (got.length < 1200) {
      await red.send('consumer', { payload: Math.ceil(20 * random.uniform()) });
      await sleep(5 * random.uniform());
      if (random.uniform() < 0.9) continue;
      const taken = 1200 - (await rabbit.ready(queue));
      await red.evaluate(() => new Promise((resolve) => setImmediate(resolve)));
      assert.ok(taken - got.length <= 60, `${taken - got.length} held back`);
    }
    assert.deepEqual(numbers(got), upTo(1200));
    assert.deepEqual(red.errors(), []);
  });
}

test('HPA moves a real consumer to two setpoints in turn, and every published message is received', async () => {
  await red.deploy([
    ...consuming(rabbit.url, { queue: 'hpa', interval: 0.5 }, ['got', 'work']),
    script('work', 'setTimeout(() => node.send(msg), 200);', ['ack']),
    { id: 'samples', type: 'headroom-hpa', setpoint: 15, max: 100, wires: [['consumer', 'steps']] },
    { id: 'publisher', type: 'headroom-publisher', broker: 'broker', routingKey: 'hpa', wires: [['confirmed']] },
  ]);
  await red.status('consumer', /in flight/);
  // These messages last longer than both of the waits below may take.
  await red.send('publisher', ...upTo(2000).map((payload) => ({ payload })));
  await red.take('confirmed', 2000);
  for (const setpoint of [15, 40]) {
    await red.send('samples', { setpoint });
    red.received('steps').length = 0;
    const rate = () =>
      mean(
        red
          .received('steps')
          .slice(-3)
          .map(({ control }) => control.measured),
      );
    const near = () => red.received('steps').length >= 3 && Math.abs(rate() / setpoint - 1) < 0.25;
    await until(near, () => `${setpoint} a second, at ${rate()}`);
  }
  await red.send('samples', { setpoint: 1000 });
  assert.deepEqual(numbers(await red.take('got', 2000, 60)), upTo(2000));
});

test('adaptive holds a rate below that of prefetch 1, bursts not after an idle queue, and floods no stalled service', async () => {
  const work = "node.send([global.get('stalled') ? null : msg, { at: Date.now() }]);";
  await red.deploy([
    ...consuming(rabbit.url, { queue: 'paced', interval: 0.5 }, ['work']),
    script('work', work, ['ack'], ['got']),
    { id: 'samples', type: 'headroom-adaptive', setpoint: 200, wires: [['consumer', 'steps']] },
  ]);
  await red.take('steps', 3);
  const since = Date.now();
  await rabbit.fill('paced', 2000);
  const times = (await red.take('got', 600)).map(({ at }) => at - since);
  // A busy machine can only make these later.
  assert.ok(times[100] > 400 && times[599] > 2900, `${times[100]} and ${times[599]} ms`);

  const { payload: window } = red.received('steps').at(-1);
  await red.evaluate((RED) => RED.nodes.getNode('work').context().global.set('stalled', true));
  red.received('steps').length = 0;
  assert.ok((await red.take('steps', 6)).at(-1).consumer.inFlight <= 2 * window + 2);
  await red.status('samples', /nothing is getting through/);
});
