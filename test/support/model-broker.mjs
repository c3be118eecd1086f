// One queue of a broker, as far as a consumer can tell, with no network and no clock. It throws at a protocol error.
import assert from 'node:assert/strict';
import { copyOf } from '#src/amqp/consumer/copy';

export class ModelBroker {
  /** In the order of publishing, as `{ position, routingKey, content, properties, redelivered }`. */
  ready = [];
  /** By delivery tag. */
  unacked = new Map();
  consumers = new Map();
  /** The bodies that have left the queue for good or for a copy, in order. */
  removed = [];
  parked = [];
  /** Copies that await their confirm, and confirmed ones that await the end of their delay. */
  unconfirmed = [];
  delayed = [];
  #published = 0;
  #lastTag = 0;
  #channels = 0;

  constructor(queue) {
    this.queue = queue;
  }

  publish({ routingKey, content, properties = {} }) {
    this.ready.push({ position: this.#published++, routingKey, content, properties, redelivered: false });
  }

  /** Sends one message, if a consumer has room. `choice` picks among those that have. */
  deliver(choice = 0) {
    const willing = [...this.consumers].filter(([tag, { window }]) => this.heldBy(tag) < window);
    if (!willing.length || !this.ready.length) return false;
    const [consumerTag, { receive }] = willing[choice % willing.length];
    const [stored, deliveryTag] = [this.ready.shift(), ++this.#lastTag];
    const { routingKey, content, properties, redelivered } = stored;
    this.unacked.set(deliveryTag, { consumerTag, stored });
    receive({ content, properties, fields: { consumerTag, deliveryTag, redelivered, routingKey, exchange: '' } });
    return true;
  }

  heldBy(tag) {
    return [...this.unacked.values()].filter(({ consumerTag }) => consumerTag === tag).length;
  }

  /** Confirms or refuses the oldest copy. */
  answerCopy(confirmed) {
    const pending = this.unconfirmed.shift();
    if (confirmed) pending?.confirm();
    else pending?.refuse(new Error('refused'));
  }

  endDelays() {
    for (const copy of this.delayed.splice(0)) this.publish(copy);
  }

  /** The channel has gone: all that was unacked goes back to its place. */
  dropChannel() {
    const back = [...this.unacked.values()].map(({ stored }) => ({ ...stored, redelivered: true }));
    this.ready = [...back, ...this.ready].sort((one, other) => one.position - other.position);
    this.unacked.clear();
    this.consumers.clear();
    this.#channels++;
  }

  /** Where a session sends its copies. */
  target() {
    const send = (into) => (delivery) => {
      const copy = copyOf(delivery.message, this.queue, delivery.marks);
      return new Promise((resolve, refuse) =>
        this.unconfirmed.push({ confirm: () => resolve(into.push(copy)), refuse }),
      );
    };
    return { retry: send(this.delayed), park: send(this.parked) };
  }

  channel() {
    let window = 0;
    const remove = (tag) => {
      assert.ok(this.unacked.has(tag), `delivery tag ${tag} is unknown`);
      this.removed.push(String(this.unacked.get(tag).stored.content));
      this.unacked.delete(tag);
    };
    const methods = {
      checkQueue: async () => ({ messageCount: this.ready.length, consumerCount: this.consumers.size }),
      prefetch: async (count) => void (window = count),
      consume: async (_queue, receive, { consumerTag }) => {
        assert.ok(window >= 1 && window <= 65_535 && !this.consumers.has(consumerTag));
        this.consumers.set(consumerTag, { window, receive });
      },
      cancel: async (consumerTag) => void this.consumers.delete(consumerTag),
      ack: ({ fields: { deliveryTag } }, multiple) => {
        if (multiple) [...this.unacked.keys()].filter((tag) => tag < deliveryTag).forEach(remove);
        remove(deliveryTag);
      },
      reject: ({ fields }) => remove(fields.deliveryTag),
      nackAll: () => assert.equal(this.consumers.size, 0, 'what is handed back would be sent again'),
      close: async () => this.dropChannel(),
    };

    const own = this.#channels;
    const whileOpen =
      (method) =>
      (...values) => {
        if (own !== this.#channels) throw new Error('Channel closed');
        return method(...values);
      };
    return Object.fromEntries(Object.entries(methods).map(([name, method]) => [name, whileOpen(method)]));
  }
}
