/**
 * Treats each scale-out of a congested service as a trial. If throughput does not rise with the count, nor latency fall,
 * the bottleneck is not in the instances: a shared database, or a bug. The count is then held at what was of use, until
 * the service recovers or it is time for another, smaller trial.
 */
import * as v from 'valibot';
import { amount, finite } from '../forecast/online/schema';
import { backoffSeconds } from '../runtime/backoff';
import type { Congestion } from './congestion';

/** A fleet must have grown by this factor for the effect to stand out from noise. */
const LEAST_GROWTH = 1.2;
/** The share of a proportional gain that counts as help. */
const LEAST_GAIN = 0.5;
/** Samples and seconds for which the larger fleet must have failed to help. */
const TRIAL_SAMPLES = 3;
const TRIAL_SECONDS = 5;
/** How far the next trial may go after one that helped, and after one that did not. */
const GROWTH_AFTER_SUCCESS = 3;
const GROWTH_AFTER_FAILURE = 1.25;
const RETRY_SECONDS = { first: 600, longest: 3600 };

export const trialStateSchema = v.object({
  /** The congested fleet that a larger one is compared with, and the count that the trial may reach. */
  baseline: v.nullable(v.object({ ready: amount, served: amount, latency: amount, limit: amount })),
  /** Requests a second that one instance served as the congestion began. */
  firstThroughput: amount,
  unhelped: v.object({ samples: amount, seconds: amount }),
  ceiling: v.nullable(v.object({ count: amount, served: amount, latency: amount, losing: v.boolean(), until: finite })),
  failures: amount,
});
export type TrialState = v.InferOutput<typeof trialStateSchema>;

export interface TrialReading extends Congestion {
  time: number;
  elapsed: number;
  ready: number;
  served: number;
  /** The count has not changed since the last sample, and nothing boots. */
  settled: boolean;
}

export function newTrialState(): TrialState {
  return { baseline: null, firstThroughput: 0, unhelped: { samples: 0, seconds: 0 }, ceiling: null, failures: 0 };
}

export function beginTrial(state: TrialState, { ready, served, latency }: TrialReading, limit: number): void {
  const retryLimit = Math.ceil(GROWTH_AFTER_FAILURE * ready);
  state.baseline = { ready, served, latency, limit: state.failures ? retryLimit : limit };
  state.firstThroughput = served / ready;
  state.unhelped = { samples: 0, seconds: 0 };
}

/** Whether the fleet has grown enough for the trial to be judged. */
export function hasGrown({ baseline }: TrialState, ready: number): boolean {
  return baseline !== null && ready >= LEAST_GROWTH * baseline.ready;
}

/** Follows a trial through one more congested sample. Returns whether it has failed, which sets the ceiling. */
export function judgeTrial(state: TrialState, reading: TrialReading): boolean {
  const { baseline, unhelped } = state;
  const { ready, served, latency, losing } = reading;
  if (!baseline) return false;
  if (!hasGrown(state, ready)) {
    // The congestion may have begun in the middle of the first sample.
    if (ready === baseline.ready) Object.assign(baseline, { served, latency });
    if (ready === baseline.ready) state.firstThroughput = Math.max(state.firstThroughput, served / ready);
    return false;
  }

  const enough = 1 + LEAST_GAIN * (ready / baseline.ready - 1);
  if (served > enough * baseline.served || (!losing && latency * enough < baseline.latency)) {
    state.baseline = { ready, served, latency, limit: GROWTH_AFTER_SUCCESS * ready };
    state.unhelped = { samples: 0, seconds: 0 };
    state.failures = 0;
    return false;
  }

  if (!reading.settled) return false;
  unhelped.samples++;
  unhelped.seconds += reading.elapsed;
  // Answers that began on the smaller fleet are still coming in for as long as they take.
  if (unhelped.samples < TRIAL_SAMPLES || unhelped.seconds < Math.max(TRIAL_SECONDS, baseline.latency)) return false;

  const useful = served && state.firstThroughput ? Math.ceil(served / state.firstThroughput - 0.25) : 0;
  const count = Math.min(ready, served > LEAST_GROWTH * baseline.served ? useful : baseline.ready);
  const until = reading.time + backoffSeconds(++state.failures, RETRY_SECONDS);
  state.ceiling = { count: Math.max(1, count), served, latency, losing, until };
  state.baseline = null;
  return true;
}

/** Lifts the ceiling when its cause has gone or its time is up. Returns whether the service has stayed as it was. */
export function reviewCeiling(state: TrialState, { time, served, latency, losing }: TrialReading): boolean {
  const { ceiling } = state;
  if (!ceiling) return false;
  const recovered = !losing && (ceiling.losing || latency < ceiling.latency / 2);
  const outgrown = served > 1.5 * ceiling.served;
  if (recovered) state.failures = 0;
  if (recovered || outgrown || time >= ceiling.until) state.ceiling = null;
  return !state.ceiling && !recovered;
}
