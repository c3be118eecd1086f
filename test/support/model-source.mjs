// A clock that a test moves, and a queue in memory as a `Source`. The queue throws when the engine breaks the contract.
import assert from 'node:assert/strict';
import { Engine } from '#src/work/engine';

export class VirtualClock {
  /** Added to the time of day only. */
  skew = 0;
  #time = 0;
  #timers = new Set();

  now = () => this.#time;
  timeOfDay = () => 1.8e12 + this.#time + this.skew;

  after = (milliseconds, action) => {
    const timer = { at: this.#time + milliseconds, action };
    this.#timers.add(timer);
    return () => this.#timers.delete(timer);
  };

  get pending() {
    return this.#timers.size;
  }

  /** Promises settle between any two timers. */
  async advance(milliseconds) {
    const end = this.#time + milliseconds;
    for (;;) {
      for (let turn = 0; turn < 8; turn++) await undefined;
      let first;
      for (const timer of this.#timers) if (timer.at <= end && !(first?.at <= timer.at)) first = timer;
      this.#time = first?.at ?? end;
      if (!first) return;
      this.#timers.delete(first);
      first.action();
    }
  }
}

export class ModelSource {
  /** Each as `{ position, id, attempts }`. */
  ready = [];
  unsettled = new Map();
  parkedIds = [];
  retrying = 0;
  /** How often a message was stored for a retry, and the most that were unsettled at once. */
  stored = 0;
  maxUnsettled = 0;
  refusesToStore = false;
  listener;
  #window = 0;
  #positions = 0;
  #connected = false;
  #dispatching = false;

  constructor(clock, { retriesInPlace = false, bytes = 1 } = {}) {
    Object.assign(this, { clock, retriesInPlace, content: Buffer.alloc(bytes) });
  }

  get isEmpty() {
    return !this.ready.length && !this.unsettled.size && !this.retrying;
  }

  publish(id, attempts = 0) {
    this.ready.push({ position: this.#positions++, id, attempts });
    this.#dispatchSoon();
  }

  subscribe(listener) {
    this.listener = listener;
    this.#connectSoon();
  }

  async unsubscribe() {
    this.listener = undefined;
    this.#takeBack();
  }

  close = () => this.unsubscribe();

  cut() {
    this.#takeBack();
    this.listener?.disconnected(new Error('cut'));
    this.#connectSoon();
  }

  async recall() {
    const { listener } = this;
    await listener.recall();
    if (listener !== this.listener || !this.#connected) return;
    this.#takeBack();
    this.#connectSoon();
  }

  setWindow(count) {
    assert.ok(Number.isInteger(count) && count >= 0 && count <= 65_535);
    this.#window = count;
    this.#dispatchSoon();
  }

  ack(delivery) {
    assert.ok(this.unsettled.delete(delivery), 'a delivery was settled twice, or after it was taken back');
    this.#dispatchSoon();
  }

  reject = (delivery) => this.ack(delivery);

  retryAfter(delivery, seconds, { attempts }) {
    assert.ok(!this.retriesInPlace);
    return this.#store(delivery, () => {
      this.stored++;
      this.retrying++;
      this.clock.after(1000 * seconds, () => {
        this.retrying--;
        this.publish(delivery.id, attempts);
      });
    });
  }

  park(delivery) {
    return this.#store(delivery, () => this.parkedIds.push(delivery.id));
  }

  recordAttempts(delivery, attempts) {
    this.unsettled.get(delivery).attempts = attempts;
  }

  counts = async () => ({ ready: this.ready.length, retrying: this.retrying, parked: this.parkedIds.length });

  #store(delivery, keep) {
    return new Promise((resolve, reject) =>
      this.clock.after(2, () => {
        if (this.refusesToStore) return reject(new Error('refused'));
        keep();
        this.unsettled.delete(delivery);
        this.#dispatchSoon();
        resolve();
      }),
    );
  }

  #takeBack() {
    this.#connected = false;
    this.ready = [...this.unsettled.values(), ...this.ready].sort((one, other) => one.position - other.position);
    this.unsettled.clear();
  }

  #connectSoon() {
    this.clock.after(20, () => {
      if (this.#connected || !this.listener) return;
      this.#connected = true;
      this.listener.connected();
      this.#dispatchSoon();
    });
  }

  #dispatchSoon() {
    if (this.#dispatching) return;
    this.#dispatching = true;
    this.clock.after(1, () => {
      this.#dispatching = false;
      while (this.#connected && this.ready.length && this.unsettled.size < this.#window) {
        const record = this.ready.shift();
        const delivery = { id: record.id, attempts: record.attempts, redelivered: false, message: this };
        this.unsettled.set(delivery, record);
        this.maxUnsettled = Math.max(this.maxUnsettled, this.unsettled.size);
        this.listener.received(delivery);
      }
    });
  }
}

/**
 * A started engine. `work(id, finish, job)` is its flow, and `keysOf(id)` gives a message's keys. What it reports is in
 * `samples` and `progress`.
 */
export function startEngine(source, clock, { work, keysOf, ...options }) {
  const finishers = new WeakMap();
  const flow = {
    readKeys: keysOf && (({ id }) => keysOf(id)),
    start(job, finish) {
      let open = true;
      job.work = { aliveAt: 0, close: () => (open = false) };
      finishers.set(job, (decision) => open && finish(job, decision));
      work(job.delivery.id, finishers.get(job), job);
    },
    timedOut(job) {
      const { work } = job;
      finishers.get(job)({ action: 'requeue', delay: 1, reason: 'timed out' });
      work.close();
    },
    parked() {},
  };
  const defaults = { prefetch: 1, ceiling: 1000, ackTimeout: 300, attempts: 12, interval: 5, rateLimit: null };
  const engine = new Engine(source, flow, { ...defaults, ...options }, clock, {
    sample: (sample) => engine.samples.push(sample),
    progress: (progress) => (engine.progress = progress),
    disconnected() {},
  });
  engine.samples = [];
  engine.start();
  return engine;
}
