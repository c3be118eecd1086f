/**
 * The constants of sizing. Each was chosen by its effect on cost, by varying one at a time on the benchmark's training
 * traces with `node test/checks/planner-search.mjs <traces>`. Where costs were level, the value that is safer on single,
 * random jobs was taken.
 */
export const TUNED = {
  newsvendor: {
    /** What an instance must save, in its own cost, to be added and to be kept. */
    addAbove: 1.6,
    removeBelow: 0.65,
    /** The factor on the latest demands, and on a daily surge, below which the count never falls. */
    margin: 1.04,
    /** The factor on the highest demand so far, plus one instance, above which the count never rises. */
    peakFactor: 1.4,
    /** An overload of a service that queues makes all requests late if a boot takes this long, and fewer if it is shorter. */
    lateBootSeconds: 300,
  },
  deadline: {
    /** The share of `maxWait` that is planned with, and that share if a boot takes longer than `maxWait`. */
    promiseShare: 0.8,
    slowBootPromiseShare: 0.65,
    /** New workers get one interval and this many boots to catch up. Less takes more of them, each with a boot. */
    catchUpBoots: 0.4,
    /** The chance of more arrivals than planned for, times the shortfall cost, when adding and when removing. */
    addRisk: 1.3,
    removeRisk: 0.3,
    /** A worker stays while the arrivals and the backlog would keep it busy for this many sample intervals. */
    busyIntervals: 3,
  },
};
