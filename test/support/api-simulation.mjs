// A seeded simulation, call by call, of a consumer with an endless backlog that calls a service with a hidden limit.
import { AcceptedLimit } from '#src/control/accepted/accepted-limit';
import { Random } from '#src/lab/random';
import { QUOTAS } from './quotas.mjs';

/** A binary heap of actions by their time. */
class Agenda {
  now = 0;
  /** Until when the consumer's process is kept from running. */
  stalledUntil = 0;
  #heap = [];

  /** As `after`, for what the consumer's process does. */
  afterInConsumer(seconds, action) {
    const attempt = () =>
      this.now < this.stalledUntil ? this.after(this.stalledUntil - this.now + 1e-6, attempt) : action();
    this.after(seconds, attempt);
  }

  after(seconds, action) {
    const heap = this.#heap;
    const entry = { time: this.now + seconds, action };
    let at = heap.length;
    for (; at && heap[(at - 1) >> 1].time > entry.time; at = (at - 1) >> 1) heap[at] = heap[(at - 1) >> 1];
    heap[at] = entry;
  }

  runUntil(end) {
    const heap = this.#heap;
    while (heap[0].time < end) {
      const [first, last] = [heap[0], heap.pop()];
      let at = 0;
      for (let child = 1; child < heap.length; at = child, child = 2 * at + 1) {
        if (heap[child + 1]?.time < heap[child].time) child++;
        if (heap[child].time >= last.time) break;
        heap[at] = heap[child];
      }
      if (heap.length) heap[at] = last;
      this.now = first.time;
      first.action();
    }
    this.now = end;
  }
}

/**
 * The `adaptive` goal as a limiter. A limiter has a `concurrency` and a `rate`, and may be told of each call by
 * `finished`. This one is sampled as a consumer samples: when it asks, and early at a refusal.
 */
export function acceptedLimiter(agenda, changed, search = new AcceptedLimit()) {
  const empty = () => ({ released: 0, accepted: 0, refused: 0, failed: 0, sum: 0, squares: 0, inFlight: 0 });
  let [tally, since, lastEarly, samples] = [empty(), 0, -Infinity, 0];
  const sampleIn = (seconds, number = samples) => agenda.afterInConsumer(seconds, () => number === samples && sample());
  const sample = () => {
    const calls = tally.accepted || 1;
    const latency = tally.sum / calls;
    const deviation = Math.sqrt(Math.max(0, tally.squares / calls - latency ** 2));
    search.observe({ ...tally, seconds: agenda.now - since, latency, deviation, concurrency: tally.inFlight / calls });
    [tally, since] = [empty(), agenda.now];
    samples++;
    sampleIn(Object.assign(limiter, search.limits).nextSample);
    changed();
  };
  const limiter = {
    ...search.limits,
    search,
    began: () => tally.released++,
    finished({ refused, latency, concurrency, retryAfter }) {
      if (!refused) {
        tally.accepted++;
        tally.sum += latency;
        tally.squares += latency ** 2;
        tally.inFlight += concurrency;
        return;
      }
      tally.refusedConcurrency = Math.min(concurrency, tally.refusedConcurrency ?? Infinity);
      tally.retryAfter = retryAfter;
      if (tally.refused++ || agenda.now - lastEarly < 0.25) return;
      lastEarly = agenda.now;
      sampleIn(Math.max(0.001, since + 0.05 - agenda.now));
    },
  };
  sampleIn(limiter.nextSample);
  return limiter;
}

/**
 * Plays `phases` of `{ limit, latency }`, each for `settle` seconds and then `measure` more, and returns what was measured:
 * the share of the limit `used`, the share of calls `refused`, and the mean latency over the unloaded one, `stretch`.
 * `spread` is the standard deviation of the latency's logarithm, and `strays` the share refused whatever the load.
 * The consumer's process pauses about 40 times a second, for `stall` seconds on average.
 * A phase can have its own `strays`, `settle` and `measure`.
 */
export function simulateApi(service, phases, { limiter: create = acceptedLimiter, seed = 1, watch } = {}) {
  const { kind, spread = 0.3, strays = 0, stall = 0, retryAfter = false, settle = 30, measure = 30 } = service;
  const [agenda, random, admit] = [new Agenda(), new Random(seed), QUOTAS[kind](service)];
  const trip = () => 0.0003 + 0.001 * random.uniform();
  const waiting = [];
  let [inFlight, working, lastDue, wakeAt] = [0, 0, 0, 0];
  let [held, heldAt] = [false, 0];
  let phase, counts;

  const work = () => {
    while (waiting.length && (kind !== 'workers' || working < phase.limit)) {
      const answer = waiting.shift();
      working++;
      agenda.after(phase.latency * Math.exp(spread * random.normal() - spread ** 2 / 2), () => {
        working--;
        answer(0);
        work();
      });
    }
  };
  const call = () => {
    const [began, concurrency] = [agenda.now, ++inFlight];
    limiter.began?.();
    const answer = (wait) =>
      agenda.afterInConsumer(trip(), () => {
        const latency = agenda.now - began;
        inFlight--;
        counts[wait ? 'refused' : 'accepted']++;
        if (!wait) counts.latency += latency;
        const hint = retryAfter && wait ? Math.ceil(wait) : undefined;
        limiter.finished({ refused: wait > 0, latency, concurrency, retryAfter: hint });
        release();
      });
    agenda.after(trip(), () => {
      const wait = random.uniform() < phase.strays ? 1 : admit(agenda.now, phase.limit, working);
      if (wait) return answer(wait);
      waiting.push(answer);
      work();
    });
  };
  // As a consumer's pacer does, it makes up time lost to a late timer, and none lost to a full window.
  const release = () => {
    if (held) [held, heldAt] = [false, agenda.now];
    while (inFlight < Math.floor(limiter.concurrency) && limiter.rate > 0) {
      const { now } = agenda;
      const due = Math.max(lastDue + 1 / limiter.rate, Math.max(heldAt, now - 0.2) - 0.005);
      if (due > now) {
        if (wakeAt > now && wakeAt <= due + 0.001) return;
        wakeAt = due + 0.001 * random.uniform();
        return agenda.afterInConsumer(wakeAt - now, release);
      }
      lastDue = due;
      call();
    }
    held = true;
  };
  const limiter = create(agenda, () => {
    watch?.(agenda.now, limiter, counts);
    release();
  });
  const pause = () => {
    const seconds = -stall * (1 + Math.sin(agenda.now / 2)) * Math.log(random.uniform());
    agenda.stalledUntil = agenda.now + seconds;
    agenda.after(seconds + 0.05 * random.uniform(), pause);
  };
  pause();
  agenda.after(0, release);

  return phases.map((next) => {
    phase = { latency: service.latency ?? 0.05, strays, settle, measure, ...next };
    for (const seconds of [phase.settle, phase.measure]) {
      counts = { accepted: 0, refused: 0, latency: 0 };
      agenda.runUntil(agenda.now + seconds);
    }
    const { accepted, refused, latency } = counts;
    const unloaded = phase.latency + 0.0016;
    const capacity = ['concurrency', 'workers'].includes(kind) ? phase.limit / unloaded : phase.limit;
    return {
      used: accepted / phase.measure / capacity,
      refused: refused / (accepted + refused || 1),
      stretch: latency / accepted / unloaded,
      calls: accepted + refused,
    };
  });
}
