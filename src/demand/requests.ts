/**
 * Demand from the requests of a service whose CPU says nothing of how full it is:
 *
 *     load = offered / what one instance can serve
 *
 * What one can serve is stated, or learned: it is the throughput of an instance while the service is congested. Until
 * it has been congested once there is no such figure, and the fleet is shrunk in small steps to find it.
 */
import * as v from 'valibot';
import { amount } from '../forecast/online/schema';
import type { RequestReadings } from '../messages';
import { TUNED } from '../scaling/planner/constants';
import type { Sample } from '../scaling/sample';
import { brief } from '../values';
import {
  acceptLatency,
  BUSY_CPU,
  congestionStateSchema,
  newCongestionState,
  readCongestion,
  SLOW_FACTOR,
} from './congestion';
import { beginTrial, hasGrown, judgeTrial, newTrialState, reviewCeiling, trialStateSchema } from './scale-out-trial';
import type { TrialReading } from './scale-out-trial';
import type { Bound, Demand, Timing } from './types';

/** In search of the capacity, this share of the fleet goes after each so many samples without congestion. */
const SEARCH_STEP = 0.2;
const SEARCH_SAMPLES = 3;
/** A capacity that fell returns over this many seconds, unless it is found as low again: incidents pass. */
const RECOVERY_SECONDS = 3600;
/** A capacity that is never reached grows by e in this many seconds, so that a faster release is noticed. */
const DRIFT_SECONDS = 10 * 86_400;
const PEAK_SECONDS = 86_400;
/** Square-root staffing: n requests in flight at random times need about n + this × √n places. */
const STAFFING_FACTOR = 0.5;

export const requestsStateSchema = v.object({
  congestion: congestionStateSchema,
  trial: trialStateSchema,
  /** Requests a second for one instance: its capacity, that before the last congestion, and the most it has served. */
  capacity: v.nullable(amount),
  formerCapacity: v.nullable(amount),
  proven: amount,
  /** Whether an overload makes this service slow, where another would refuse the excess. */
  queues: v.boolean(),
  /** The most requests a second that were offered of late. */
  peak: amount,
  /** At the last sample: the ready instances, and what one served if the service was congested. */
  ready: v.nullable(amount),
  congestedThroughput: v.nullable(amount),
  calmSamples: amount,
});
export type RequestsState = v.InferOutput<typeof requestsStateSchema>;

export function newRequestsState(): RequestsState {
  return {
    congestion: newCongestionState(),
    trial: newTrialState(),
    capacity: null,
    formerCapacity: null,
    proven: 0,
    queues: false,
    peak: 0,
    ready: null,
    congestedThroughput: null,
    calmSamples: 0,
  };
}

/** `stated` is the user's figure for the requests a second that one instance can serve. */
export function requestsDemand(
  state: RequestsState,
  sample: Sample,
  requests: RequestReadings,
  timing: Timing,
  stated: number | undefined,
): Demand {
  const { offered, concurrency = 0, waiting = 0, streams = 0, served } = requests;
  const before = stated ?? state.capacity;
  const reading = sample.ready ? learn(state, sample, requests, timing) : undefined;
  state.ready = sample.ready;
  state.peak = Math.max(offered, state.peak * Math.exp(-timing.elapsed / PEAK_SECONDS));

  const capacity = stated ?? state.capacity;
  const { ceiling } = state.trial;
  const load = capacity ? Math.min(offered / capacity, ceiling?.count ?? Infinity) : 0;
  const inFlight = offered * (state.congestion.baseLatency ?? Infinity);
  return {
    load,
    capacity: inFlight ? 1 / (1 + STAFFING_FACTOR / Math.sqrt(Math.max(1, inFlight))) : 1,
    idle: offered + served + concurrency + waiting + streams === 0,
    lateShare: state.queues ? TUNED.requests.lateShare : 0,
    rescaled: before && capacity ? Math.abs(Math.log(capacity / before)) > Math.log(1.5) : !before !== !capacity,
    atLeast: reading && floorOf(state, sample, reading, offered, capacity),
    atMost: limitOf(state, capacity),
    warning: ceiling ? warningOf(requests, ceiling.count) : undefined,
  };
}

function learn(state: RequestsState, sample: Sample, requests: RequestReadings, timing: Timing): TrialReading {
  const { ready, booting } = sample;
  const { trial, congestion } = state;
  const { served } = requests;
  const steady = ready === (state.ready ?? ready);
  const reading = { ...readCongestion(congestion, sample, requests, timing), ...timing, ready, served };
  const trialReading = { ...reading, settled: steady && !booting };
  // Requests that were held through a cold start say nothing of the instance that then answered them.
  if (state.ready === 0) return { ...trialReading, losing: false, queueing: false, draining: true };

  const throughput = served / Math.max(ready, state.ready ?? 0);
  const congested = reading.losing || reading.queueing;
  state.calmSamples = steady && !congested && !reading.draining ? state.calmSamples + 1 : 0;
  if (reviewCeiling(trial, trialReading) && !reading.losing) acceptLatency(congestion, reading.latency);

  if (!congested) learnFromCalm(state, throughput, reading.draining, timing);
  else if (!trial.ceiling) learnFromCongestion(state, trialReading, steady || ready < (state.ready ?? 0));
  return trialReading;
}

function learnFromCalm(state: RequestsState, throughput: number, draining: boolean, { elapsed }: Timing): void {
  state.congestedThroughput = null;
  // One calm sample among congested ones is noise, and does not end a trial.
  if (state.calmSamples > 1 && state.trial.baseline) Object.assign(state.trial, { baseline: null, failures: 0 });
  if (!draining) state.proven = Math.max(state.proven, throughput);
  if (state.capacity === null) return;

  const lost = Math.max(0, (state.formerCapacity ?? 0) - state.capacity);
  state.capacity += lost * Math.min(1, elapsed / RECOVERY_SECONDS);
  state.capacity *= 1 + Math.min(0.1, elapsed / DRIFT_SECONDS);
  state.capacity += Math.max(0, throughput - state.capacity) / 2;
}

/** `measurable`: all the ready instances were so for the whole of the sample. */
function learnFromCongestion(state: RequestsState, reading: TrialReading, measurable: boolean): void {
  const { trial, congestion } = state;
  const { ready, served, queued, latency } = reading;
  const throughput = served / ready;
  if (!trial.baseline) {
    state.formerCapacity = state.capacity;
    beginTrial(trial, reading, trialLimit(state, ready, throughput));
  } else if (judgeTrial(trial, reading)) {
    state.capacity = state.formerCapacity;
    if (congestion.suspected) {
      acceptLatency(congestion, latency);
      Object.assign(trial, newTrialState());
    }
    return;
  }

  if (latency) state.queues = queued > ready || reading.queueing;
  if (!measurable || !served || hasGrown(trial, ready)) return;
  const earlier = state.congestedThroughput;
  state.congestedThroughput = throughput;
  if (state.capacity === null) state.capacity = Math.max(throughput, state.proven);
  else if (throughput > state.capacity) state.capacity += (throughput - state.capacity) * (reading.losing ? 0.7 : 0.3);
  // The first congested sample may have been so for only a part of its time, and lowers nothing.
  else if (earlier !== null)
    state.capacity += (Math.min(state.capacity, Math.max(throughput, earlier)) - state.capacity) / 2;
}

/** Instances that serve as much as ever are probably just too few. Those that serve less may not be the cause. */
function trialLimit({ capacity, proven }: RequestsState, ready: number, throughput: number): number {
  if (throughput < 0.7 * (capacity ?? proven)) return 2 * ready;
  return capacity === null ? Math.max(2 * ready, 8) : Math.max(4 * ready, 8);
}

function floorOf(
  state: RequestsState,
  { cpu, ready }: Sample,
  { losing, queueing, draining, queued, latency }: TrialReading,
  offered: number,
  capacity: number | null,
): Bound | undefined {
  const { ceiling } = state.trial;
  if (ceiling) return { count: Math.min(ready, ceiling.count), reason: 'the service is congested' };

  if (losing && capacity) {
    const count = Math.ceil((offered + queued / TUNED.requests.drainSeconds) / capacity);
    return { count: Math.max(ready, count), reason: 'requests are waiting or lost' };
  }
  if (queueing && state.calmSamples === 0) {
    // Clients that wait for their answers offer no more than is served, so only the latency tells how many are missing.
    const slowdown = latency / (state.congestion.baseLatency ?? latency);
    const growth = Math.min(2, Math.sqrt(slowdown / SLOW_FACTOR));
    return { count: Math.ceil(ready * growth), reason: `answers take ${brief(slowdown)} times as long as they can` };
  }
  if (losing || draining) return { count: ready, reason: 'requests are waiting' };
  if (capacity || !state.proven || cpu >= BUSY_CPU) return undefined;

  const step = state.calmSamples >= SEARCH_SAMPLES ? Math.max(1, Math.floor(SEARCH_STEP * ready)) : 0;
  const count = Math.min(ready - step, Math.ceil(offered / state.proven - 1e-9));
  return { count, reason: 'what one instance can serve is not yet known' };
}

function limitOf({ trial, peak }: RequestsState, capacity: number | null): Bound | undefined {
  const { ceiling, baseline } = trial;
  if (ceiling) return { count: ceiling.count, reason: 'more instances did not help' };

  // The jump from no traffic to some says little of the next jump, though a young forecast makes much of it.
  const plausible = capacity ? Math.floor((1.5 * peak) / capacity + 1) : Infinity;
  if (baseline && baseline.limit < plausible) return { count: baseline.limit, reason: 'first to see if these help' };
  return capacity ? { count: plausible, reason: 'that is half as much again as the highest demand' } : undefined;
}

function warningOf({ offered, served, failed = 0, latency = 0 }: RequestReadings, count: number): string {
  const symptom =
    served < 0.95 * offered
      ? `${Math.round(100 * (1 - served / offered))} % of requests ${failed > (offered - served) / 2 ? 'get 5xx' : 'are not served'}`
      : `answers take ${brief(latency)} ms`;
  return `check the service and what it depends on: more than ${count} instances do not help, and ${symptom}`;
}
