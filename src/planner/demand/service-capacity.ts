/**
 * Learns the requests a second that one instance of a service can serve. It is at least what an instance has served,
 * and no more than what it served while the service was congested.
 */
import * as v from 'valibot';
import { amount } from '../forecast/schema';
import type { RequestReadings } from '../../messages';
import { backoffSeconds } from '../../runtime/backoff';
import type { Sample } from '../../scaling/sample';
import {
  acceptLatency,
  conditionSchema,
  congestionStateSchema,
  diagnose,
  isLosing,
  newCongestionState,
  suspectQueue,
} from './congestion';
import { LIMITING_CPU } from './cpu';
import { beginTrial, hasGrown, judgeTrial, newTrialState, reviewCeiling, trialStateSchema } from './scale-out-trial';
import type { TrialWindow } from './scale-out-trial';
import { gather, newWindowSums, windowSumsSchema, type TrafficWindow } from './traffic-window';
import type { Timing } from './types';

/**
 * A capacity that is not reached grows by e in this many seconds, for it may have been measured badly, or in an incident,
 * or on a slower release. Each measurement that agrees with it makes that slower.
 */
const DRIFT_SECONDS = { first: 1800, factor: 4, longest: 20 * 86_400 };
/** Throughputs within this factor confirm each other. */
const AGREEMENT = 1.25;
/** A smaller share of errors that more instances do not cure is taken to be normal for the service. */
const NORMAL_ERROR_SHARE = 0.15;

export const serviceStateSchema = v.object({
  sums: windowSumsSchema,
  congestion: congestionStateSchema,
  trial: trialStateSchema,
  /** Per second and instance: the capacity, that before the present trial, and the most served without congestion. */
  capacity: v.nullable(amount),
  capacityBeforeTrial: v.nullable(amount),
  proven: amount,
  /** Measurements in a row that agreed with the capacity. */
  confirmations: amount,
  /** Whether an overload makes this service slow, where another would refuse the excess. */
  queues: v.boolean(),
  /** The ready instances at the last sample, and of the last window its condition and what one instance served. */
  ready: v.nullable(amount),
  condition: conditionSchema,
  throughput: amount,
  /** Seconds until new instances have had the time to answer. */
  settlingSeconds: amount,
  /** Calm windows in a row on the present count. */
  calmWindows: amount,
  /** The last calm window while the capacity was unknown. */
  lastCalm: v.nullable(v.object({ ready: amount, served: amount, latency: amount })),
});
export type ServiceState = v.InferOutput<typeof serviceStateSchema>;

export function newServiceState(): ServiceState {
  return {
    sums: newWindowSums(),
    congestion: newCongestionState(),
    trial: newTrialState(),
    capacity: null,
    capacityBeforeTrial: null,
    proven: 0,
    confirmations: 0,
    queues: false,
    ready: null,
    condition: 'calm',
    throughput: 0,
    settlingSeconds: 0,
    calmWindows: 0,
    lastCalm: null,
  };
}

export function learnService(state: ServiceState, sample: Sample, requests: RequestReadings, timing: Timing): void {
  const { ready } = sample;
  const { congestion, trial } = state;
  const readyBefore = state.ready ?? ready;
  state.ready = ready;
  if (ready !== readyBefore) Object.assign(state, { sums: newWindowSums(), calmWindows: 0 });
  // Requests that were held through a cold start say nothing of the instance that then answered them.
  if (!ready || !readyBefore) return void (state.condition = 'calm');
  // Nor is it known for how much of this sample the new instances served.
  const baseLatency = congestion.baseLatency ?? (requests.latency ?? 0) / 1000;
  if (ready > readyBefore) state.settlingSeconds = timing.elapsed + baseLatency;
  if (state.settlingSeconds > timing.elapsed / 2) {
    state.settlingSeconds = Math.max(0, state.settlingSeconds - timing.elapsed);
    if (baseLatency < timing.elapsed) raiseCapacity(state, requests.served / ready, timing.elapsed);
    return;
  }

  const traffic = gather(state.sums, requests, sample.cpuStale ? 0 : sample.cpu, timing.elapsed, baseLatency);
  if (!traffic) return;
  if (hasShrinkingHurt(state, ready, traffic)) suspectQueue(congestion, ready, traffic);
  const condition = diagnose(congestion, sample, traffic, state.proven);
  const window = { ...traffic, time: timing.time, ready, losing: isLosing(condition) };
  reviewCeiling(trial, window);

  const throughput = window.served / readyBefore;
  raiseCapacity(state, throughput, window.seconds);
  state.calmWindows = condition === 'calm' ? state.calmWindows + 1 : 0;
  const isSearching = condition === 'calm' && state.capacity === null;
  state.lastCalm = isSearching ? { ready, served: window.served, latency: window.latency } : null;
  if (condition === 'calm') learnFromCalm(state, window, throughput);
  // Errors begin no trial, but one that is under way must be judged on them.
  const isOnTrial =
    condition === 'failing' ? hasGrown(trial, ready) : condition === 'losing' || condition === 'queueing';
  const isCongested = isOnTrial && !trial.ceiling;
  const isNormal = isCongested && learnFromCongestion(state, window) === 'normal';
  Object.assign(state, { condition: isNormal ? 'calm' : condition, throughput });
}

/** Fewer instances that serve fewer requests more slowly were all full, though their latency had passed for normal. */
function hasShrinkingHurt({ lastCalm }: ServiceState, ready: number, { served, latency }: TrafficWindow): boolean {
  if (!lastCalm || ready >= lastCalm.ready) return false;
  const halfway = Math.sqrt(lastCalm.ready / ready);
  return served * halfway < lastCalm.served && latency > halfway * lastCalm.latency;
}

/** What was served can be served, but for one request at each instance that may have been all but done before. */
function raiseCapacity(state: ServiceState, throughput: number, seconds: number): void {
  const least = throughput - Math.min(throughput / 10, 1 / seconds);
  if (state.capacity !== null) state.capacity = Math.max(state.capacity, least);
}

function learnFromCalm(
  state: ServiceState,
  { latency, seconds, served, ready }: TrialWindow,
  throughput: number,
): void {
  const { baseline } = state.trial;
  const hasHelped = baseline !== null && ready > baseline.ready;
  if (hasHelped && state.condition === 'queueing') lowerCapacity(state, baseline.served / baseline.ready);
  if (hasHelped) state.trial.successes++;
  // On the same count, one calm window among congested ones is noise.
  if (hasHelped || (baseline && state.calmWindows > 1)) Object.assign(state.trial, { baseline: null, failures: 0 });

  state.proven = Math.max(state.proven, throughput);
  if (state.capacity === null || !served) return;

  // At worst, an instance serves one request after another. A measurement that fell short of that was of a part-idle window.
  if (!state.confirmations && latency && state.capacity < AGREEMENT / latency) {
    state.capacity = Math.max(state.capacity, 1 / latency);
    state.confirmations = 1;
  }
  const hasRoom = latency <= AGREEMENT * (state.congestion.baseLatency ?? 0);
  const driftSeconds = backoffSeconds(state.confirmations + 1, DRIFT_SECONDS);
  if (hasRoom) state.capacity *= Math.exp(Math.min(0.1, seconds / driftSeconds));
}

/** Returns `normal` if a trial has shown that this is how the service is at its best. */
function learnFromCongestion(state: ServiceState, window: TrialWindow): 'normal' | 'congested' {
  const { trial } = state;
  const { baseline } = trial;
  const { ready, served, latency, losing } = window;
  const throughput = served / ready;
  const outcome = baseline ? judgeTrial(trial, window) : undefined;
  if (outcome === 'failed') return undoTrial(state, window);

  // Slow answers are put down to too few instances only once more of them have helped.
  if (baseline && outcome === 'helped' && !losing) lowerCapacity(state, baseline.served / baseline.ready);
  if (outcome !== 'open') state.capacityBeforeTrial = state.capacity;
  if (!outcome) beginTrial(trial, window, trialLimit(state, window));
  if (latency > 2 * (state.congestion.baseLatency ?? Infinity)) state.queues = true;
  // What a full CPU allows is read from the CPU.
  if (losing && served && !hasGrown(trial, ready) && window.highestCpu < LIMITING_CPU) learnFromLoss(state, throughput);
  return 'congested';
}

function learnFromLoss(state: ServiceState, throughput: number): void {
  const { capacity } = state;
  if (capacity === null) state.capacity = Math.max(throughput, state.proven);
  // A first window of loss may have been so for only a part of its time. It counts if throughput has fallen,
  // or is about what was expected.
  else if (state.condition === 'losing' || throughput * AGREEMENT < state.throughput) lowerCapacity(state, throughput);
  else if (throughput * AGREEMENT > capacity) lowerCapacity(state, throughput);
}

function lowerCapacity(state: ServiceState, throughput: number): void {
  const { capacity } = state;
  if (!throughput) return;
  const agrees = capacity !== null && throughput * AGREEMENT > capacity;
  state.confirmations = agrees ? state.confirmations + 1 : 0;
  state.capacity = agrees ? Math.min(capacity, (capacity + throughput) / 2) : throughput;
}

/** The congestion was not for want of instances, and said nothing of their capacity. */
function undoTrial(state: ServiceState, { offered, served, latency, losing }: TrialWindow): 'normal' | 'congested' {
  const { congestion, trial } = state;
  state.capacity = state.capacityBeforeTrial;
  const errorShare = 1 - Math.min(trial.ceiling?.served ?? served, served) / offered;
  const isSlow = latency > 2 * (congestion.baseLatency ?? Infinity);
  const isNormal = losing ? !isSlow && errorShare < NORMAL_ERROR_SHARE : congestion.suspected;

  if (!losing) acceptLatency(congestion, latency);
  if (!isNormal) return 'congested';
  if (losing) congestion.errorShare = Math.max(congestion.errorShare, errorShare);
  state.trial = newTrialState();
  return 'normal';
}

/** Instances that serve as much as ever are probably just too few. Those that serve less may not be the cause. */
function trialLimit({ capacity, proven, trial }: ServiceState, { ready, offered, served }: TrialWindow): number {
  if (served / ready < 0.7 * Math.min(capacity ?? Infinity, proven)) return 2 * ready;
  // Trust grows with each time that more instances were the cure. A load that is new to the fleet explains itself.
  const isNewLoad = proven > 0 && offered / ready > AGREEMENT * proven;
  const factor = capacity === null && !isNewLoad ? 2 : 4 + trial.successes;
  return Math.max(factor * ready, 8);
}
