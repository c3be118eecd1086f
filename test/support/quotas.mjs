// Services with a hidden limit, for simulations and for a mock API. Times are seconds.

/**
 * Each kind gives `admit(now, limit, inFlight)`, which returns 0 for a call that it takes, or else the seconds until it
 * would take one. `limit` is calls a second, or for `concurrency` calls at once.
 */
export const QUOTAS = {
  bucket({ burst = 1 } = {}) {
    let [tokens, last] = [Infinity, 0];
    return (now, limit) => {
      tokens = Math.min(Math.max(2, burst * limit), tokens + (now - last) * limit);
      last = now;
      if (tokens < 1) return (1 - tokens) / limit;
      tokens--;
      return 0;
    };
  },
  fixed({ window = 1 } = {}) {
    let [end, count] = [0.37 * window, 0];
    return (now, limit) => {
      for (; now >= end; end += window) count = 0;
      if (count >= limit * window) return end - now;
      count++;
      return 0;
    };
  },
  sliding({ window = 1 } = {}) {
    const times = [];
    let oldest = 0;
    return (now, limit) => {
      while (times[oldest] <= now - window) oldest++;
      if (times.length - oldest >= limit * window) return times[oldest] + window - now;
      times.push(now);
      return 0;
    };
  },
  concurrency: () => (now, limit, inFlight) => (inFlight < limit ? 0 : 1),
  /** It refuses nothing: calls wait for one of `limit` workers. */
  workers: () => () => 0,
};
