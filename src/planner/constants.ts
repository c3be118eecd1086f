/**
 * The constants of sizing. Each was chosen by its effect on cost, by varying one at a time on the benchmark's training
 * traces with `node test/checks/planner-search.mjs <traces>`. Where costs were level, the value that is safer on single,
 * random jobs was taken.
 */
export const TUNED = {
  newsvendor: {
    /** What an instance must save, in its own cost, to be added, to be kept for long, and to be kept at all. */
    addAbove: 1.7,
    removeBelow: 0.85,
    removeAtOnceBelow: 0.5,
    /** Samples for which a close call must stand before an instance goes. */
    removalSamples: 6,
    /** The factor on the latest demands below which the count never falls. */
    margin: 1.04,
    /** The factor on the highest demand so far, plus one instance, above which the count never rises. */
    peakFactor: 1.4,
    /** The share of all requests that count as late while a service that queues is overloaded. */
    lateShare: 0.5,
  },
  deadline: {
    /** The share of `maxWait` that is planned with. The rest covers uneven jobs. */
    promiseShare: 0.8,
    /** New workers get one interval and this many boots to catch up. Less takes more of them, each with a boot. */
    catchUpBoots: 0.4,
    /** The chance of more arrivals than planned for, times the shortfall cost, when adding and when removing. */
    addRisk: 2,
    removeRisk: 0.63,
    /** Boots over which a need for workers fades. */
    holdBoots: 0.63,
    /** A worker stays while the arrivals and the backlog would keep it busy for this many sample intervals. */
    busyIntervals: 3,
  },
};
