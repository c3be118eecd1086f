/** Fits `throughput = capacity × min(count, knee)` to the answers at several counts, by the likelihood of Poisson counts. */
import type { Throughput, Traffic } from './traffic';

/** Knees are tried in steps of this factor. */
const STEP = 1.04;
/** The lowest knee that is tried, as a share of the smallest count. A smaller fleet must be seen before a lower knee is believed. */
const LOWEST_SHARE = 0.55;
/** How far the log-likelihood of a knee may be below the best. The last two are 1 and 1.6 standard deviations. */
const TOLERANCE = { best: 0.01, likely: 0.5, possible: 1.3 };

export interface KneeFit {
  /** The lowest knee that is likely, the knee that fits best, and the highest knee that is possible. */
  knee: { likely: number; best: number; highest: number };
  /** All answers, and the time of the instances that were of use if the knee is the highest, or the likely one. */
  full: Throughput;
  fullest: Throughput;
}

/** `phases` is the traffic of each count while requests waited. No knee is above `largest`. */
export function fitKnee(phases: ReadonlyMap<number, Traffic>, largest: number): KneeFit {
  const smallest = Math.min(largest, ...phases.keys());
  const knees = [largest];
  while (knees[0] > LOWEST_SHARE * smallest) knees.unshift(knees[0] / STEP);
  const likelihoods = knees.map((knee) => modelAt(knee, phases).likelihood);
  const best = Math.max(...likelihoods);
  const within = (tolerance: number): number[] => knees.filter((_, index) => likelihoods[index] >= best - tolerance);

  const knee = {
    likely: Math.min(...within(TOLERANCE.likely)),
    best: Math.max(...within(TOLERANCE.best)),
    highest: Math.max(...within(TOLERANCE.possible)),
  };
  return { knee, full: modelAt(knee.highest, phases), fullest: modelAt(Math.max(knee.likely, smallest), phases) };
}

function modelAt(knee: number, phases: ReadonlyMap<number, Traffic>): Throughput & { likelihood: number } {
  let [served, instanceSeconds, likelihood] = [0, 0, 0];
  for (const [count, phase] of phases) {
    const useful = Math.min(count, knee);
    served += phase.served;
    instanceSeconds += (useful / count) * phase.instanceSeconds;
    likelihood += phase.served * Math.log(useful);
  }
  return { served, instanceSeconds, likelihood: served && likelihood - served * Math.log(instanceSeconds) };
}
