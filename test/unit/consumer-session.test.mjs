// A consumer's state machines against a model broker, in any order of deliveries, settlements, changes and closes.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { Breaker } from '#src/amqp/consumer/breaker';
import { Pacer } from '#src/amqp/consumer/pacer';
import { Session } from '#src/amqp/consumer/session';
import { deliveryState, settle } from '#src/amqp/consumer/settlement';
import { freshState } from '#src/amqp/consumer/state';
import { ModelBroker } from '#support/model-broker';

const MESSAGES = 24;
const ATTEMPTS = 3;
const CEILING = 8;
const retry = { action: 'requeue', delay: 0.2, reason: 'failed' };
const DECISIONS = {
  ack: { action: 'ack' },
  reject: { action: 'reject' },
  park: { action: 'park', reason: 'parked' },
  redeliver: { action: 'redeliver' },
  requeue: retry,
  error: { ...retry, failure: 'error' },
  throttled: { ...retry, failure: 'throttled', retryAfter: 1 },
};
const PLANS = {
  classic: { resizing: 'overlap' },
  unknown: { resizing: 'verify' },
  'quorum on 3': { resizing: 'overlap', retire: true },
  'quorum on 4': { resizing: 'overlap', retire: true, handBack: true },
  'single-active': { resizing: 'never' },
};

const step = fc.oneof(
  { weight: 6, arbitrary: fc.tuple(fc.constant('deliver'), fc.nat(3), fc.integer({ min: 1, max: 6 })) },
  { weight: 5, arbitrary: fc.tuple(fc.constant('decide'), fc.nat(9), fc.constant('ack')) },
  { weight: 4, arbitrary: fc.tuple(fc.constant('decide'), fc.nat(9), fc.constantFrom(...Object.keys(DECISIONS))) },
  { weight: 3, arbitrary: fc.tuple(fc.constant('prefetch'), fc.integer({ min: 1, max: 8 })) },
  { weight: 3, arbitrary: fc.tuple(fc.constant('copy'), fc.boolean()) },
  { weight: 5, arbitrary: fc.tuple(fc.constant('wait'), fc.constantFrom(0, 0, 30, 600, 11_000)) },
  { weight: 1, arbitrary: fc.tuple(fc.constantFrom('endDelays', 'lose', 'close')) },
);

class Run {
  broker = new ModelBroker('q');
  limits = { prefetch: 3, pacer: new Pacer(), breaker: new Breaker(), pausedUntil: 0 };
  state = freshState('q');
  released = [];
  /** The bodies that the flow has acked or rejected. */
  finished = new Set();
  faults = [];

  constructor(plan, ordered, tick) {
    Object.assign(this, { ordered, tick });
    this.plan = { ...plan, inPlace: ordered, parkCopy: true, renewAt: Infinity };
    for (let index = 0; index < MESSAGES; index++) {
      this.broker.publish({ routingKey: `key${index % 3}`, content: Buffer.from(String(index)) });
    }
  }

  get inFlight() {
    return (this.released = this.released.filter((msg) => deliveryState(msg) === 'unacked'));
  }

  async open() {
    const { broker, plan, limits, state } = this;
    const options = { queue: 'q', stem: 'q', ack: 'manual', ackTimeout: 10, body: 'auto', interval: 60 };
    const orderKey = this.ordered ? ({ topic }) => topic : undefined;
    const quiet = ['arrived', 'decided', 'sample', 'polled', 'failed', 'parked'].map((name) => [name, () => {}]);
    const listener = {
      ...Object.fromEntries(quiet),
      broken: (error) => this.faults.push(error.message),
      released: (msg) => this.onRelease(msg),
    };
    const all = { ...options, orderKey, attempts: ATTEMPTS, ceiling: CEILING };
    const context = { plan, limits, state, target: broker.target(), fixedWindow: CEILING };
    this.session = new Session(broker.channel(), all, context, 0, listener);
    await this.session.subscribe();
  }

  onRelease(msg) {
    const { inFlight, faults } = this;
    const index = Number(msg.payload);
    if (inFlight.length >= this.limits.prefetch) faults.push(`${index} was released beyond the prefetch`);
    if (msg.amqp.attempt > ATTEMPTS) faults.push(`${index} had attempt ${msg.amqp.attempt}`);
    if (this.ordered && inFlight.some(({ topic }) => topic === msg.topic)) faults.push(`${index} shares its key`);
    if (this.ordered && index >= 3 && !this.isOver(String(index - 3))) faults.push(`${index} is out of order`);
    inFlight.push(msg);
  }

  isOver(body) {
    return this.finished.has(body) || this.broker.parked.some(({ content }) => String(content) === body);
  }

  deliver(choice, count) {
    while (count-- && this.broker.deliver(choice));
  }

  decide(choice, name) {
    const msg = this.inFlight[choice % this.inFlight.length];
    if (!msg) return;
    if (name === 'ack' || name === 'reject') this.finished.add(msg.payload);
    assert.equal(settle(msg, DECISIONS[name]), 1);
    assert.equal(settle(msg, DECISIONS.ack), 0);
  }

  prefetch(prefetch) {
    this.limits.prefetch = prefetch;
    this.session.limitsChanged();
  }

  copy = (confirmed) => this.broker.answerCopy(confirmed);
  endDelays = () => this.broker.endDelays();
  wait = (milliseconds) => this.tick(milliseconds);

  async lose() {
    this.session.end();
    await this.tick(0);
    this.broker.dropChannel();
    await this.open();
  }

  async close() {
    let closed = false;
    void this.session.close(0).then(() => (closed = true));
    while (!closed) await this.tick(500);
    await this.open();
  }

  check() {
    const { ready, unacked, delayed, consumers } = this.broker;
    assert.deepEqual(this.faults, []);
    const kept = [...ready, ...delayed, ...[...unacked.values()].map(({ stored }) => stored)];
    const bodies = new Set(kept.map(({ content }) => String(content)));
    for (let index = 0; index < MESSAGES; index++) {
      assert.ok(bodies.has(String(index)) || this.isOver(String(index)), `${index} is lost`);
    }
    if (!this.plan.retire) return;
    for (const { fields } of this.session.subscription.acks.unsettled.keys()) {
      assert.ok(consumers.has(fields.consumerTag), 'a cancelled consumer holds an unsettled message');
    }
  }

  /** With a healthy broker and flow from here on, the queue empties. */
  async finish() {
    const { broker } = this;
    const left = () => broker.ready.length + broker.unacked.size + broker.delayed.length + broker.unconfirmed.length;
    for (let round = 0; left(); round++) {
      assert.ok(round < 300, `stalled with ${broker.ready.length} ready and ${broker.unacked.size} unacked`);
      while (broker.unconfirmed.length) this.copy(true);
      this.endDelays();
      this.deliver(0, MESSAGES);
      while (this.inFlight.length) this.decide(0, 'ack');
      await this.tick(250);
      this.check();
    }
  }
}

for (const [kind, plan] of Object.entries(PLANS)) {
  test(`${kind}: nothing is lost, stalled, over the prefetch or out of its key's order`, async (t) => {
    const turn = (
      (real) => () =>
        new Promise((resolve) => real(resolve))
    )(setImmediate);
    t.mock.timers.enable({ apis: ['setTimeout', 'setInterval', 'setImmediate', 'Date'] });
    const { now } = performance;
    performance.now = () => Date.now();
    t.after(() => (performance.now = now));
    const tick = async (milliseconds) => {
      await turn();
      t.mock.timers.tick(milliseconds);
      await turn();
    };

    const property = fc.asyncProperty(
      fc.boolean(),
      fc.array(step, { minLength: 20, maxLength: 120, size: 'max' }),
      async (ordered, steps) => {
        const run = new Run(plan, ordered, tick);
        await run.open();
        try {
          for (const [name, ...values] of steps) {
            await run[name](...values);
            run.check();
          }
          await run.finish();
        } finally {
          run.session.end();
        }
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 80 });
  });
}
