/**
 * Treats each scale-out of a congested service as a trial. If throughput does not rise with the count, nor latency fall,
 * the bottleneck is not in the instances: a shared database, or a bug. The count is then held at what was of use, until
 * the service recovers or it is time for another, smaller trial.
 */
import * as v from 'valibot';
import { amount, finite } from '../forecast/schema';
import { backoffSeconds } from '../../runtime/backoff';
import type { TrafficWindow } from './traffic-window';

/** A fleet must have grown by this factor for the effect to stand out from noise. */
const LEAST_GROWTH = 1.2;
/** The share of a proportional gain that counts as help. */
const LEAST_GAIN = 0.5;
/** Windows and seconds for which the larger fleet must have failed to help. */
const TRIAL_WINDOWS = 2;
const TRIAL_SECONDS = 5;
/** How far the next trial may go after one that helped, and after one that did not. */
const GROWTH_AFTER_SUCCESS = 3;
const GROWTH_AFTER_FAILURE = 1.25;
const RETRY_SECONDS = { first: 600, longest: 3600 };

export const trialStateSchema = v.object({
  /** The congested fleet that a larger one is compared with, and the count that the trial may reach. */
  baseline: v.nullable(v.object({ ready: amount, served: amount, latency: amount, limit: amount })),
  /** The fleet as the congestion began. */
  start: v.object({ ready: amount, served: amount }),
  /** The windows in which the larger fleet has not helped, and the requests that it served in them. */
  unhelped: v.object({ windows: amount, seconds: amount, requests: amount }),
  ceiling: v.nullable(v.object({ count: amount, served: amount, latency: amount, losing: v.boolean(), until: finite })),
  /** Trials in a row that failed, and that ended the congestion. */
  failures: amount,
  successes: amount,
});
export type TrialState = v.InferOutput<typeof trialStateSchema>;

export interface TrialWindow extends TrafficWindow {
  time: number;
  ready: number;
  losing: boolean;
}

export function newTrialState(): TrialState {
  const unhelped = { windows: 0, seconds: 0, requests: 0 };
  return { baseline: null, start: { ready: 0, served: 0 }, unhelped, ceiling: null, failures: 0, successes: 0 };
}

export function beginTrial(state: TrialState, window: TrialWindow, limit: number): void {
  state.start = { ready: window.ready, served: window.served };
  setBaseline(state, window, limit);
}

/** Whether the fleet has grown enough for the trial to be judged. */
export function hasGrown({ baseline }: TrialState, ready: number): boolean {
  return baseline !== null && ready >= LEAST_GROWTH * baseline.ready;
}

/** Follows a trial through one more congested window. When it fails, there is a ceiling. */
export function judgeTrial(state: TrialState, window: TrialWindow): 'open' | 'helped' | 'failed' {
  const { baseline, unhelped, start } = state;
  const { ready, served, latency, losing, seconds } = window;
  if (!baseline || !hasGrown(state, ready)) {
    // The congestion may have begun in the middle of the first window.
    if (ready === baseline?.ready) Object.assign(baseline, { served, latency });
    if (ready === start.ready) start.served = served;
    return 'open';
  }

  const enough = 1 + LEAST_GAIN * (ready / baseline.ready - 1);
  if (served > enough * baseline.served || (!losing && latency * enough < baseline.latency)) {
    // A small step may seem to help by chance, and earns only a modest one.
    const growth = Math.min(GROWTH_AFTER_SUCCESS, (ready / baseline.ready) ** 2);
    setBaseline(state, window, Math.ceil(growth * ready));
    state.failures = Math.max(0, state.failures - 1);
    return 'helped';
  }

  unhelped.windows++;
  unhelped.seconds += seconds;
  unhelped.requests += served * seconds;
  // Answers that began on the smaller fleet are still coming in for as long as they take.
  if (unhelped.windows < TRIAL_WINDOWS || unhelped.seconds < Math.max(TRIAL_SECONDS, baseline.latency)) return 'open';

  const throughput = unhelped.requests / unhelped.seconds;
  const gain = start.served && !state.failures ? throughput / start.served : 1;
  const useful = gain > 1.1 ? Math.ceil(start.ready * gain - 0.25) : start.ready;
  const until = window.time + backoffSeconds(++state.failures, RETRY_SECONDS);
  state.ceiling = {
    count: losing ? Math.min(ready, useful) : baseline.ready,
    served: throughput,
    latency,
    losing,
    until,
  };
  state.baseline = null;
  state.successes = 0;
  return 'failed';
}

/** Lifts the ceiling when its cause has gone or its time is up. */
export function reviewCeiling(state: TrialState, { time, served, latency, losing }: TrialWindow): void {
  const { ceiling } = state;
  if (!ceiling) return;
  const recovered = !losing && (ceiling.losing || latency < ceiling.latency / 2);
  const outgrown = served > 2 * ceiling.served || (losing && !ceiling.losing);
  if (recovered || outgrown) state.failures = 0;
  if (recovered || outgrown || time >= ceiling.until) state.ceiling = null;
}

function setBaseline(state: TrialState, { ready, served, latency }: TrialWindow, limit: number): void {
  state.baseline = { ready, served, latency, limit: state.failures ? Math.ceil(GROWTH_AFTER_FAILURE * ready) : limit };
  state.unhelped = { windows: 0, seconds: 0, requests: 0 };
}
