/**
 * The planner's constants that were chosen by their effect on cost, by varying one at a time on the benchmark's training
 * traces. `node test/checks/planner-search.mjs <traces>` does that, and keeps a change that saves 0.5 % or more. Where
 * costs were level, the value that is safer on single, random jobs was taken. Thresholds that tell one condition from
 * another, and bounds on resources, stand beside the code that they belong to.
 */
export const TUNED = {
  forecast: {
    /** Horizons over which the recent and the usual size of errors are averaged, and the share of the recent. */
    recentErrorHorizons: 5,
    usualErrorHorizons: 300,
    recentErrorShare: 0.18,
    /** Usual errors that a burst counts as at most, or one would keep the margin wide for hours. */
    largestError: 7,
    /** Errors grow with this power of the demand. */
    errorExponent: 1 / 3,
    /** Horizons of evidence that the prior weights are worth. */
    ridge: 16,
    /** Spreads beyond which an error teaches the weights no more. */
    outlierSpreads: 3,
    /** Spreads by which a rise is taken to last, whatever the weights say. */
    lastingSpreads: 2,
    /** Spreads by which a daily surge must stand out. */
    surgeSpreads: 6,
    /** Spreads by which a burst must stand out, and the factor on the mean size of those that keep to the clock. */
    burstSpreads: 8,
    burstMargin: 1.2,
    /** The chance of such a burst, times the shortfall cost, from which it is planned for. */
    burstRisk: 1.7,
    /** Spreads from the last reading beyond which a reading is believed only when the next agrees. */
    spikeSpreads: 8,
  },
  newsvendor: {
    /** What an instance must save, in its own cost, to be added, to be kept for long, and to be kept at all. */
    addAbove: 1.7,
    removeBelow: 0.85,
    removeAtOnceBelow: 0.5,
    /** Samples for which a close call must stand before an instance goes. */
    removalSamples: 6,
    /** The factor on the latest demands below which the count never falls. */
    margin: 1.04,
  },
  requests: {
    /** The share of all requests that count as late while a service that queues is overloaded. */
    lateShare: 0.5,
    /** Seconds in which waiting requests are to be worked off. */
    drainSeconds: 3,
  },
  backlog: {
    /** The share of `maxWait` that is planned with, before one sample interval is taken off. */
    promiseShare: 0.8,
    /** New workers get this many boots and this many intervals to catch up. Less takes more of them, each with a boot. */
    catchUpBoots: 0.4,
    catchUpIntervals: 1,
    /** The chance of more arrivals than planned for, times the shortfall cost, when adding and when removing. */
    addRisk: 2,
    removeRisk: 0.63,
    /** With the backlog alone: the factor on both chances. */
    inferredRiskFactor: 2.5,
    /** Boots over which a need for workers fades. */
    holdBoots: 0.63,
    /** With the backlog alone: boots and intervals in which the load behind an empty queue is taken to fade by e. */
    fadeHorizons: 20,
  },
};
