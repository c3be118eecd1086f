// The order of a quorum queue, on a model of the broker in which an interruption can fall between any two steps.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as turn } from 'node:timers/promises';
import { RedeliveryOrder } from '#src/amqp/consumer/redelivery-order';
import { Random } from '#src/lab/random';

const MESSAGES = 24;
const WINDOW = 6;

/** A queue and its one subscription. An ack takes effect one step after it is sent, and is lost in an interruption. */
class Queue {
  ready = [];
  unacked = [];
  acks = [];

  deliver(receive) {
    if (!this.ready.length || this.unacked.length >= WINDOW) return;
    const item = { ...this.ready.shift(), queue: this };
    this.unacked.push(item);
    receive(item);
  }

  takeAck() {
    const item = this.acks.shift();
    this.unacked = this.unacked.filter((other) => other !== item);
  }

  interrupt() {
    this.ready.unshift(...this.unacked.splice(0).map((item) => ({ ...item, hasReturned: true })));
    this.acks = [];
  }
}

/** Returns the numbers of the messages in the order in which each was first done. */
async function run(seed, { refusesCopies }) {
  const random = new Random(seed);
  const [main, copies] = [new Queue(), new Queue()];
  main.ready = Array.from({ length: MESSAGES }, (_, id) => ({ id, generation: 0, hasReturned: false }));
  const done = new Set();
  let order, published, confirms, passed;
  const interrupt = () => {
    main.interrupt();
    copies.interrupt();
    [published, confirms, passed] = [[], [], []];
    const exchange = async (item, generation) => {
      if (refusesCopies) throw new Error('refused');
      await new Promise((confirm) => published.push({ copy: { id: item.id, generation }, confirm }));
      item.queue.acks.push(item);
    };
    const pass = (item) => {
      assert.ok(refusesCopies || !item.hasReturned, `a returned message was not exchanged, with seed ${seed}`);
      passed.push(item);
    };
    order = new RedeliveryOrder({ exchange, pass, exchanged() {} });
  };
  const steps = [
    () => main.deliver((item) => order.receivedMessage(item)),
    () => copies.deliver((item) => order.receivedCopy(item)),
    () => main.takeAck(),
    () => copies.takeAck(),
    () => confirms.shift()?.(),
    () => order.poll(async () => !copies.ready.length),
    () => {
      for (const { copy, confirm } of published.splice(0, 1)) {
        copies.ready.push(copy);
        confirms.push(confirm);
      }
    },
    () => {
      for (const item of passed.splice(0, 1)) {
        done.add(item.id);
        item.queue.acks.push(item);
      }
    },
  ];

  interrupt();
  for (let step = 0, interruptions = 0; done.size < MESSAGES; step++) {
    assert.ok(step < 20_000, `the queue stands still, with seed ${seed}`);
    if (random.uniform() < 0.02 && interruptions++ < 8) interrupt();
    await steps[Math.floor(random.uniform() * steps.length)]();
    await turn();
  }
  return [...done];
}

for (const [name, refusesCopies, seeds] of [
  ['takes', false, 150],
  ['refuses', true, 30],
]) {
  test(`through interruptions at any step, messages are done in order when the broker ${name} copies`, async () => {
    const inOrder = Array.from({ length: MESSAGES }, (_, id) => id);
    for (let seed = 1; seed <= seeds; seed++)
      assert.deepEqual(await run(seed, { refusesCopies }), inOrder, `seed ${seed}`);
  });
}

test('a copy that fails while a poll waits for its answer is not passed on by that poll', async () => {
  const passed = [];
  let cut, answer;
  const exchange = () => new Promise((_, reject) => (cut = reject));
  const order = new RedeliveryOrder({ exchange, pass: ({ id }) => passed.push(id), exchanged() {} });
  order.receivedCopy({ id: 7, generation: 0, hasReturned: true });
  const poll = order.poll(() => new Promise((resolve) => (answer = resolve)));
  cut(new Error('the connection was lost'));
  await turn();
  answer(false);
  await poll;
  assert.deepEqual(passed, []);
  await order.poll(async () => false);
  assert.deepEqual(passed, [7]);
});
