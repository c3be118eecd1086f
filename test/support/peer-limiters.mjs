// The usual adaptive limiters, for `simulateApi`, each with the settings to choose its best from. They hear of every call.

/** Every combination of the values that each setting may take. */
const combinations = (values) =>
  Object.entries(values).reduce(
    (all, [name, options]) => all.flatMap((settings) => options.map((value) => ({ ...settings, [name]: value }))),
    [{}],
  );

/** A limit on the calls in flight, which `next` moves. A refused call keeps its place for `wait` seconds. */
const windowed = (wait, next) => (agenda, changed) => {
  let [limit, waiting] = [1, 0];
  const resume = () => {
    waiting--;
    changed();
  };
  return {
    rate: Infinity,
    get concurrency() {
      return limit - waiting;
    },
    finished(call) {
      limit = Math.min(200, Math.max(1, next(limit, call)));
      if (!call.refused) return;
      waiting++;
      agenda.after(wait, resume);
    },
  };
};

/** TCP's rule: `increase` more for each window of calls that is accepted, and a cut at each refusal. */
const aimdWindow = ({ increase, backoff, wait }) =>
  windowed(wait, (limit, { refused }) => (refused ? limit * backoff : limit + increase / limit));

/** The same rule on a pace: `increase` calls a second more in each second, and at most one cut in `wait` seconds. */
const aimdRate =
  ({ increase, backoff, wait }) =>
  (agenda) => {
    let lastCut = -Infinity;
    return {
      rate: 5,
      concurrency: 1000,
      finished({ refused }) {
        if (!refused) this.rate += increase / this.rate;
        else if (agenda.now - lastCut >= wait) [this.rate, lastCut] = [Math.max(1, this.rate * backoff), agenda.now];
      },
    };
  };

/**
 * Gradient2 of Netflix's concurrency-limits: limit × clamp(tolerance × long latency / latency, 0.5, 1) + queue, smoothed.
 * It ignores refusals, as it does here with a `backoff` of 1. It may also cut at each, which its original cannot.
 */
function gradient2({ tolerance, queue, smoothing, backoff, wait }) {
  let [long, calls] = [0, 0];
  return windowed(wait, (limit, { refused, latency, concurrency }) => {
    if (refused) return limit * backoff;
    long += (latency - long) * (++calls <= 10 ? 1 / calls : 2 / 601);
    if (long > 2 * latency) long *= 0.95;
    if (concurrency < limit / 2) return limit;
    const gradient = Math.min(1, Math.max(0.5, (tolerance * long) / latency));
    return limit + smoothing * (limit * gradient + queue - limit);
  });
}

export const PEERS = {
  AIMD: [
    ...combinations({
      increase: [0.003, 0.01, 0.03, 0.1, 0.3, 1],
      backoff: [0.5, 0.8, 0.9, 0.97],
      wait: [0.02, 0.1, 1],
    }).map((settings) => () => aimdWindow(settings)),
    ...combinations({
      increase: [0.1, 0.2, 0.3, 0.5, 1, 2, 3, 5, 10, 30],
      backoff: [0.5, 0.7, 0.8, 0.9, 0.94, 0.97],
      wait: [0, 0.05, 0.5],
    }).map((settings) => () => aimdRate(settings)),
  ],
  Gradient2: combinations({
    tolerance: [1, 1.2, 1.5],
    queue: [0.03, 0.1, 0.3, 1, 4],
    smoothing: [0.02, 0.2],
    backoff: [1, 0.9, 0.7],
    wait: [0.3, 1],
  }).map((settings) => () => gradient2(settings)),
};
