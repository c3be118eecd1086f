// RabbitMQ's side of a consumer, with no network: a window that changes, and the kind of a queue.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { inspectQueue } from '#src/amqp/consumer/inspect';
import { Subscription } from '#src/amqp/consumer/subscription';

/** A channel to an endless queue. It throws at a protocol error. */
class ModelChannel {
  consumers = new Map();
  /** By delivery tag, the consumer tag. */
  unacked = new Map();
  removed = new Set();
  #window;
  #lastTag = 0;

  prefetch = async (count) => void (this.#window = count);
  consume = async (_, receive, { consumerTag }) =>
    void this.consumers.set(consumerTag, { window: this.#window, receive });
  cancel = async (consumerTag) => assert.ok(this.consumers.delete(consumerTag));
  reject = (message) => this.ack(message);

  ack({ fields: { deliveryTag } }, multiple) {
    assert.ok(this.unacked.has(deliveryTag), `delivery tag ${deliveryTag} is unknown`);
    for (const tag of this.unacked.keys()) {
      if (tag === deliveryTag || (multiple && tag < deliveryTag)) this.unacked.delete(tag) && this.removed.add(tag);
    }
  }

  fill() {
    for (const [consumerTag, { window, receive }] of this.consumers) {
      while ([...this.unacked.values()].filter((tag) => tag === consumerTag).length < window) {
        this.unacked.set(++this.#lastTag, consumerTag);
        receive({ fields: { deliveryTag: this.#lastTag }, properties: {} });
      }
    }
  }
}

test('through any changes of the window, only what is settled is acked, and the window is reached and not hoarded', async () => {
  const step = fc.oneof(
    fc.record({ window: fc.integer({ min: 1, max: 8 }) }),
    fc.record({ settle: fc.array(fc.nat()) }),
  );
  const property = fc.asyncProperty(
    fc.boolean(),
    fc.array(step, { size: 'large' }),
    async (cancelWhenSettled, steps) => {
      const [channel, held, settled] = [new ModelChannel(), [], new Set()];
      const listener = { received: (_, receipt) => held.push(receipt), failed: assert.ifError };
      const subscription = new Subscription({}, channel, { queue: 'q', cancelWhenSettled }, listener);
      await subscription.start(3);
      for (const { window, settle = [] } of steps) {
        if (window) subscription.resize(window);
        for (const choice of settle.slice(0, held.length)) {
          const [receipt] = held.splice(choice % held.length, 1);
          settled.add(receipt.fields.deliveryTag);
          subscription.settle(receipt, choice % 7 === 0);
        }
        for (let turn = 0; turn < 3; turn++) await nextTurn().then(() => channel.fill());
        assert.ok([...channel.removed].every((tag) => settled.has(tag)));
        assert.ok(held.length >= subscription.window && held.length <= 2 * 8 + 1, `${held.length} are held`);
        if (cancelWhenSettled) assert.ok(held.every(({ consumer }) => channel.consumers.has(consumer.tag)));
      }
      subscription.end();
      assert.equal(channel.removed.size, settled.size);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test('a broker that words its refusals differently, and ignores an offset, has no queue taken for a stream', async () => {
  for (const product of ['LavinMQ', 'RabbitMQ']) {
    const channel = {
      on: () => channel,
      ...Object.fromEntries(['prefetch', 'consume', 'close'].map((name) => [name, async () => {}])),
      assertQueue: () =>
        Promise.reject(Object.assign(new Error('Existing queue declared with other arguments'), { code: 406 })),
    };
    const model = { createChannel: async () => channel, connection: { serverProperties: { product } } };
    const traits = await inspectQueue(model, 'q', { durable: true, autoDelete: false, arguments: {} });
    assert.deepEqual(traits, { type: 'unknown', declaration: undefined });
  }
});
