// The publisher's rules, on a model of the broker and a real store, in seeded combinations of events.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { Lane } from '#src/amqp/publisher/lane';
import { returnsTo } from '#src/amqp/publisher/loop';
import { Publisher } from '#src/amqp/publisher/publisher';
import { DiskStore } from '#src/disk/store';
import { numbers } from '#support/amqp';
import { scratchFolder } from '#support/install';
import { sleep, until } from '#support/wait';

const store = new DiskStore(scratchFolder());
after(store.use({ stateChanged() {} }));
// The publisher's own timer keeps no process alive.
const alive = setInterval(() => {}, 1000);
after(() => clearInterval(alive));

/** Queues by key, which may be missing or full. It answers in a later turn, and a cut loses the answers on their way. */
class ModelBroker {
  arrived = [];
  /** Those that had arrived when a cut lost their confirm. */
  unanswered = 0;
  refusedKeys = new Map();
  hasExchange = true;
  refusesLarge = true;
  isUp = true;
  isFrozen = false;

  connect(listener) {
    const inFlight = [];
    const broker = this;
    const cut = () => {
      for (const { entry, refusal } of inFlight.splice(0)) {
        if (!refusal) this.unanswered++;
        listener.returned(entry);
      }
    };
    const answer = () => {
      while (!this.isFrozen && inFlight.length) {
        const { entry, refusal } = inFlight.shift();
        if (refusal) listener.refused(entry, refusal);
        else listener.confirmed(entry);
      }
    };
    let isClosed = false;
    this.setUp = (isUp) => {
      [this.isUp, this.isFrozen] = [isUp, false];
      cut();
      listener.changed();
    };
    return {
      get state() {
        return broker.isUp ? { phase: 'open' } : { phase: 'away', fault: 'away' };
      },
      get inFlight() {
        return inFlight.length;
      },
      admits: () => this.isUp && !isClosed && inFlight.length < 25,
      send: (entry) => {
        inFlight.push({ entry, refusal: this.take(entry.outgoing) });
        setImmediate(answer);
      },
      async close() {
        isClosed = true;
        cut();
      },
    };
  }

  take({ routingKey, content }) {
    if (!this.hasExchange) return { of: 'all', reason: 'no exchange' };
    if (this.refusesLarge && content.length > 100) return { of: 'message', reason: 'too large' };
    if (!this.refusedKeys.has(routingKey)) return void this.arrived.push(Number(content));
    return { of: 'key', reason: 'refused', mayHaveArrived: this.refusedKeys.get(routingKey) };
  }
}

let nodes = 0;

/** A publisher that can be redeployed, as its node does it. */
class Rig {
  broker = new ModelBroker();
  confirmed = [];
  failed = [];
  notices = [];
  /** By number, the state of the messages that are deliveries. */
  states = new Map();
  retried = [];

  constructor(options) {
    const defaults = { fixedKey: '', isBroadcast: false, buffer: 100_000, limitBytes: 2 ** 30, usesStore: true };
    this.options = { ...defaults, nodeId: `node/${nodes++}`, ...options };
    this.start();
  }

  start() {
    const deliveries = {
      stateOf: ({ number }) => this.states.get(number) ?? 'gone',
      keepAlive() {},
      retry: ({ number }) => this.retried.push(number),
    };
    this.publisher = new Publisher((listener) => this.broker.connect(listener), store, this.options, deliveries, {
      confirmed: ({ number }) => this.confirmed.push(number),
      failed: (_, { number }) => this.failed.push(number),
      notice: (text, { number }) => this.notices.push([number, text]),
      changed() {},
      warn() {},
    });
  }

  async publish(msg) {
    const content = `${msg.number}`.padEnd(msg.isLarge ? 200 : 0);
    try {
      await this.publisher.publish(msg, { routingKey: this.options.fixedKey || msg.topic, content, properties: {} });
    } catch {
      this.failed.push(msg.number);
    }
  }

  async redeploy() {
    const { unstored } = await this.publisher.close();
    this.start();
    for (const msg of unstored) void this.publish(msg);
  }

  /** Waits for a condition, and skips the pauses between tries. */
  hurry(check, what) {
    return until(() => check() || this.publisher.retryNow(), what, 60);
  }
}

const sorted = (values) => [...new Set(values)].sort((a, b) => a - b);
const KEYS = ['a', 'b', 'c/d'];
const EVENTS = [
  'burst',
  'burst',
  'burst',
  'large',
  'refuse',
  'mend',
  'down',
  'up',
  'freeze',
  'exchange',
  'deploy',
  'wait',
];
const scenario = fc.record({
  fixedKey: fc.constantFrom('', '', 'a'),
  limitBytes: fc.constantFrom(2 ** 30, 2 ** 30, 20_000, undefined),
  events: fc.array(fc.tuple(fc.constantFrom(...EVENTS), fc.constantFrom(...KEYS), fc.nat(80)), {
    minLength: 15,
    maxLength: 30,
  }),
});

async function play({ events, ...options }) {
  const rig = new Rig(options);
  const { broker } = rig;
  const sent = [];
  const send = (topic, isLarge) => {
    sent.push({ number: sent.length, topic: options.fixedKey || topic, isLarge });
    void rig.publish(sent.at(-1));
  };
  for (const [event, key, size] of events) {
    if (event === 'burst') for (const index of numbers(size)) send(size % 2 ? key : KEYS[index % 3], false);
    else if (event === 'large') send(key, true);
    else if (event === 'refuse') broker.refusedKeys.set(key, size % 2 === 0);
    else if (event === 'mend') broker.refusedKeys.delete(key);
    else if (event === 'down' || event === 'up') broker.setUp(event === 'up');
    else if (event === 'freeze') broker.isFrozen = true;
    else if (event === 'exchange') broker.hasExchange = size % 2 === 0;
    else if (event === 'wait') await sleep(8 * size);
    else {
      broker.setUp(broker.isUp);
      await rig.redeploy();
    }
    await nextTurn();
  }

  const isEnded = ({ number }) => rig.confirmed.includes(number) || rig.failed.includes(number);
  const missing = (messages) => () => `${JSON.stringify(messages.filter((msg) => !isEnded(msg)).slice(0, 5))}`;
  broker.hasExchange = true;
  broker.setUp(true);
  const healthy = sent.filter(({ topic, isLarge }) => !isLarge && !broker.refusedKeys.has(topic));
  await rig.hurry(() => healthy.every(isEnded), missing(healthy));

  const shown = async () => (await rig.publisher.waitingGroups()).reduce((sum, { count }) => sum + count, 0);
  await until(
    async () => (await shown()) === sent.filter((msg) => !isEnded(msg)).length,
    'the sidebar to show the rest',
  );

  broker.refusedKeys.clear();
  broker.refusesLarge = false;
  await rig.hurry(() => sent.every(isEnded), missing(sent));
  assert.deepEqual(await rig.publisher.close(), { stored: 0, unstored: [] });

  assert.equal(rig.confirmed.length + rig.failed.length, sent.length, 'each ends once');
  if (options.limitBytes !== 20_000) assert.deepEqual(rig.failed, []);
  assert.ok(rig.confirmed.every((number) => broker.arrived.includes(number)));
  assert.ok(broker.arrived.length - rig.confirmed.length <= broker.unanswered, 'only a cut repeats a message');
  if (events.some(([event]) => ['mend', 'exchange'].includes(event)) || !options.limitBytes) return;
  for (const key of KEYS) {
    const firsts = [...new Set(broker.arrived)].filter((number) => sent[number].topic === key && !sent[number].isLarge);
    assert.deepEqual(firsts, sorted(firsts), `the order of ${key}`);
  }
}

test('whatever happens, healthy keys move, the rest is shown, and each message is confirmed once', async () => {
  const scenarios = fc.sample(scenario, { seed: Number(process.env.SEED ?? 22), numRuns: 80 });
  const explain = (each) => (error) => assert.fail(`${error.stack}\nin ${JSON.stringify(each)}`);
  await Promise.all(scenarios.map((each) => play(each).catch(explain(each))));
  await store.flush();
  assert.deepEqual(store.lists, []);
});

test('a long backlog of one held key does not stop the messages behind it, and can be deleted', async () => {
  const rig = new Rig();
  rig.broker.refusedKeys.set('held', false);
  rig.broker.setUp(false);
  await Promise.all(numbers(10_001).map((number) => rig.publish({ number, topic: number < 10_000 ? 'held' : 'free' })));
  rig.broker.setUp(true);
  await until(() => rig.confirmed.length && rig.notices.length);
  assert.deepEqual([rig.confirmed, rig.notices], [[10_000], [[0, 'refused. The message waits, and is sent again']]]);

  rig.broker.setUp(false);
  const [{ id, ...group }] = await rig.publisher.waitingGroups();
  assert.deepEqual(group, { routingKey: 'held', count: 10_000, reason: 'refused' });
  assert.equal(await rig.publisher.discard(id), 10_000);
  assert.deepEqual(await rig.publisher.close(), { stored: 0, unstored: [] });
});

test('a new connection gives the other queues of an exchange no further copy of a message for a full queue', async (t) => {
  t.mock.method(performance, 'now', () => 0);
  const rig = new Rig();
  const take = t.mock.method(rig.broker, 'take');
  rig.broker.refusedKeys.set('full', true).set('missing', false);
  for (const [number, topic] of ['full', 'missing'].entries()) void rig.publish({ number, topic });
  await until(async () => (await rig.publisher.waitingGroups()).filter(({ id }) => id).length === 2);
  rig.broker.refusedKeys.clear();
  rig.broker.setUp(false);
  rig.broker.setUp(true);
  await until(() => rig.confirmed.length);
  assert.deepEqual([rig.confirmed, take.mock.callCount()], [[1], 3]);
  await rig.hurry(() => rig.confirmed.length === 2, 'both');
  await rig.publisher.close();
});

test('more refused keys than there are lanes lose nothing, and stop no healthy key', async () => {
  const rig = new Rig();
  for (const number of numbers(1200)) rig.broker.refusedKeys.set(`key ${number}`, false);
  for (const number of numbers(1201)) void rig.publish({ number, topic: `key ${number}` });
  await until(() => rig.confirmed.length);
  assert.deepEqual(rig.confirmed, [1200]);
  rig.broker.refusedKeys.clear();
  await rig.hurry(() => rig.confirmed.length === 1201, 'all');
  await rig.publisher.close();
});

test('an unacked delivery is not stored, and goes back to its consumer if only its key is refused', async () => {
  const rig = new Rig();
  rig.broker.setUp(false);
  rig.broker.refusedKeys.set('held', false);
  for (const number of numbers(4)) rig.states.set(number, 'unacked');
  // The last had gone back before it came, as the message of a notice may have.
  rig.states.set(4, 'returned');
  const inputs = numbers(5).map((number) => rig.publish({ number, topic: number === 3 ? 'held' : 'free' }));
  await inputs[4];
  rig.states.set(1, 'returned').set(2, 'gone');
  await Promise.all(inputs.slice(1, 3));
  assert.equal(store.sizeOf(`outbox ${encodeURIComponent(rig.options.nodeId)}/main/`).count, 2);

  rig.broker.setUp(true);
  await until(() => rig.confirmed.length === 3 && rig.failed.length);
  assert.deepEqual([rig.confirmed, rig.retried, rig.failed], [[0, 2, 4], [3], [3]]);
  await rig.publisher.close();
});

test('a refused message keeps its place, also if the positions changed when the store opened', () => {
  const lane = new Lane({ isOpen: false }, 'outbox/main', true, {});
  const entries = numbers(3).map((number) => ({ number, position: 1 + number }));
  for (const entry of entries) lane.add(entry);
  for (const entry of entries) entry.position += 100;
  lane.add(lane.shift());
  assert.deepEqual(
    entries.map(() => lane.peek() && lane.shift().number),
    numbers(3),
  );
});

test('a loop is found by the queue, by the route that the delivery came by, and by the bindings of its consumer', () => {
  const consumer = { queue: 'q', exchange: 'x', exchangeType: 'topic', bindingKeys: ['a.*.c', 'b.#.d'] };
  const came = { exchange: 'other', routingKey: 'k' };
  const loops = ([exchange, routingKey]) => returnsTo(consumer, came, { exchange, routingKey });
  const back = [
    ['', 'q'],
    ['other', 'k'],
    ['x', 'a.b.c'],
    ['x', 'b.d'],
    ['x', 'b.1.d.d'],
  ];
  const onward = [
    ['', 'k'],
    ['other', 'q'],
    ['x', 'a.c'],
    ['x', 'a.b.c.d'],
    ['x', 'b.d.e'],
    ['x', ''],
  ];
  assert.deepEqual([...back, ...onward].filter(loops), back);
});
