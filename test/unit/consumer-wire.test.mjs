// RabbitMQ's side of a consumer, with no network: reading deliveries from bytes, and a window that changes.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { inspectQueue } from '#src/amqp/consumer/inspect';
import { Subscription } from '#src/amqp/consumer/subscription';
import { DeliveryReader } from '#src/amqp/delivery-reader';

const number = (value, bytes) => Buffer.from(value.toString(16).padStart(2 * bytes, '0'), 'hex');
const text = (value) => Buffer.concat([number(Buffer.byteLength(value), 1), Buffer.from(value)]);
const frame = (type, channel, ...parts) => {
  const payload = Buffer.concat(parts);
  return Buffer.concat([number(type, 1), number(channel, 2), number(payload.length, 4), payload, number(0xce, 1)]);
};

test('however the bytes are cut, deliveries are read whole and all other frames are passed on', () => {
  const name = fc.string({ unit: fc.constantFrom('a', 'b', 'é', 'Ã', '©'), maxLength: 3 });
  const message = fc.record({
    tag: fc.constantFrom('ours', 'other'),
    key: name,
    id: name,
    pieces: fc.array(fc.uint8Array({ minLength: 1 }), { maxLength: 3 }),
  });
  const property = fc.property(
    fc.array(message),
    fc.infiniteStream(fc.integer({ min: 1, max: 120 })),
    (messages, cuts) => {
      const framesOf = ({ tag, key, id, pieces }, index) => [
        frame(1, 7, number(0x3c003c, 4), text(tag), number(2 ** 40 + index, 8), number(1, 1), text('x'), text(key)),
        frame(
          2,
          7,
          number(0x3c0000, 4),
          number(Buffer.concat(pieces).length, 8),
          number(0x0880, 2),
          number(5, 1),
          text(id),
        ),
        ...pieces.map((piece) => frame(3, 7, piece)),
      ];
      const [reader, got, passed] = [new DeliveryReader(), [], []];
      reader.receivers.set('ours', ({ fields, properties, content }) =>
        got.push([fields.deliveryTag - 2 ** 40, fields.routingKey, properties.priority, properties.messageId, content]),
      );
      for (let bytes = Buffer.concat(messages.flatMap(framesOf)), cut; bytes.length; bytes = bytes.subarray(cut)) {
        const chunk = bytes.subarray(0, (cut = cuts.next().value));
        passed.push(reader.read(chunk));
        chunk.fill(0);
      }
      const ours = ({ tag, key, id, pieces }, index) =>
        tag === 'ours' ? [[index, key, 5, id, Buffer.concat(pieces)]] : [];
      assert.deepEqual(got, messages.flatMap(ours));
      const others = messages.flatMap((one, index) => (one.tag === 'ours' ? [] : framesOf(one, index)));
      assert.deepEqual(Buffer.concat(passed.filter((bytes) => !bytes.equals(frame(8, 0)))), Buffer.concat(others));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 300 });
});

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
