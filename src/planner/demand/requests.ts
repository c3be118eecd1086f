/**
 * Demand from the requests of a service whose CPU says nothing of how full it is:
 *
 *     load = offered / what one instance can serve
 *
 * What one can serve is stated, or learned. Until the service has been congested once there is no such figure, and the
 * fleet is shrunk in small steps to find it.
 */
import * as v from 'valibot';
import { amount } from '../forecast/schema';
import type { RequestReadings } from '../../messages';
import { TUNED } from '../constants';
import type { Sample } from '../../scaling/sample';
import { brief, clamp } from '../../values';
import { BUSY_CPU, isMostlyLost, slowLatency } from './congestion';
import { learnService, newServiceState, serviceStateSchema, type ServiceState } from './service-capacity';
import type { Bound, Demand, Timing } from './types';

/** In search of the capacity, this share of the fleet goes after each so many calm windows. */
const SEARCH_STEP = 0.2;
const SEARCH_WINDOWS = 2;
/** A rate of requests that varies only by chance is averaged over this many seconds, or an answer's if that is longer. */
const SMOOTHING_SECONDS = 10;
/** For this many seconds of traffic, the count stays within this factor of the highest demand, plus one. */
const YOUNG = { seconds: 1800, factor: 1.4 };
/** Square-root staffing: n requests in flight at random times need about n + this × √n places. */
const STAFFING_FACTOR = { toAdd: 0.5, toKeep: 0.8 };
/** A capacity that has changed by this factor makes earlier loads incomparable. */
const RESCALING_FACTOR = 1.5;

export const requestsStateSchema = v.object({
  service: serviceStateSchema,
  /** Requests offered a second: smoothed, and the most so far. */
  rate: amount,
  peak: amount,
  /** The seconds of traffic since the capacity became known. */
  knownSeconds: amount,
});
export type RequestsState = v.InferOutput<typeof requestsStateSchema>;

export function newRequestsState(): RequestsState {
  return { service: newServiceState(), rate: 0, peak: 0, knownSeconds: 0 };
}

/** `stated` is the user's figure for the requests a second that one instance can serve. */
export function requestsDemand(
  state: RequestsState,
  sample: Sample,
  requests: RequestReadings,
  timing: Timing,
  stated: number | undefined,
): Demand {
  const { offered, served, concurrency = 0, waiting = 0, streams = 0 } = requests;
  const { service } = state;
  const before = stated ?? service.capacity;
  learnService(service, sample, requests, timing);
  followRate(state, offered, timing.elapsed);

  const capacity = stated ?? service.capacity;
  if (capacity && offered) state.knownSeconds += Math.min(timing.elapsed, timing.interval);
  const { ceiling } = service.trial;
  const isLimited = ceiling !== null || service.condition === 'failing';
  return {
    load: capacity ? Math.min(state.rate / capacity, ceiling?.count ?? Infinity) : 0,
    capacity: 1,
    unprovenInstances: capacity || sample.cpu >= BUSY_CPU ? undefined : unprovenInstances(state, sample),
    idle: offered + served + concurrency + waiting + streams === 0,
    lateShare: service.queues ? TUNED.requests.lateShare : 0,
    rescaled: before && capacity ? isFar(before, capacity) : !before !== !capacity,
    atLeast: sample.ready ? floorOf(state, sample, requests, capacity) : undefined,
    atMost: limitOf(state, sample, capacity),
    warning: isLimited ? warningOf(requests) : undefined,
  };
}

function unprovenInstances({ service, rate }: RequestsState, { ready }: Sample): number | undefined {
  if (!rate) return undefined;
  return service.proven ? Math.min(ready, rate / service.proven) : ready;
}

function isFar(one: number, other: number): boolean {
  return Math.max(one / other, other / one) > RESCALING_FACTOR;
}

function followRate(state: RequestsState, offered: number, elapsed: number): void {
  // Even a real change takes as long as an answer to fill the instances.
  const latency = state.service.congestion.baseLatency ?? 0;
  const byChance = Math.abs(offered - state.rate) < 3 * Math.sqrt(state.rate / elapsed);
  const seconds = byChance ? Math.max(SMOOTHING_SECONDS, latency) : latency;
  state.rate += (offered - state.rate) * Math.min(1, elapsed / seconds);
  state.peak = Math.max(state.rate, state.peak);
}

function floorOf(
  { service, rate }: RequestsState,
  sample: Sample,
  requests: RequestReadings,
  capacity: number | null,
): Bound | undefined {
  const { ready } = sample;
  const { condition, trial, congestion } = service;
  if (trial.ceiling || condition === 'failing') {
    return { count: Math.min(ready, trial.ceiling?.count ?? ready), reason: 'the service is failing' };
  }
  const base = congestion.baseLatency ?? 0;
  if (condition === 'calm')
    return capacity ? staffingFloor(ready, rate / capacity, rate * base) : searchFloor(service, sample, rate);

  const latency = (requests.latency ?? 0) / 1000;
  const inFlight = (requests.concurrency ?? requests.served * latency) + (requests.waiting ?? 0);
  // If instances idle beside a queue, it is at one of them, where no other can help with it.
  const isShared = requests.served > 0.7 * ready * (capacity ?? 0);
  const queued = isShared ? Math.max(0, inFlight - requests.served * base) : 0;
  const toDrain = capacity ? (rate + queued / Math.max(base, TUNED.requests.drainSeconds)) / capacity : 0;
  // Clients that wait for their answers offer no more than is served, so only the latency tells how many are missing.
  const slowdown = condition === 'queueing' ? Math.sqrt(latency / slowLatency(congestion)) : 1;
  // A service that answers little may be too full to, whatever its capacity was. Only more instances can tell.
  const isSwamped = condition === 'losing' && isMostlyLost(requests);
  const isUnmeasured = isSwamped || condition === 'queueing' || (condition === 'losing' && !capacity);
  const toTry = isUnmeasured ? (trial.baseline?.ready ?? 0) * (isSwamped ? 2 : clamp(slowdown, 1.25, 2)) : 0;
  return { count: Math.ceil(Math.max(ready, toDrain, toTry)), reason: 'requests are waiting or lost' };
}

function staffingFloor(ready: number, load: number, inService: number): Bound {
  const staffed = (factor: number): number =>
    Math.ceil(load * (inService ? 1 + factor / Math.sqrt(Math.max(1, inService)) : 1) - 1e-9);
  const count = clamp(ready, staffed(STAFFING_FACTOR.toAdd), staffed(STAFFING_FACTOR.toKeep));
  return { count, reason: 'requests come at random times' };
}

/** While the capacity is unknown: no fewer than are known to do, or than one step down. */
function searchFloor({ proven, calmWindows }: ServiceState, { cpu, ready }: Sample, rate: number): Bound | undefined {
  if (cpu >= BUSY_CPU || !rate) return undefined;
  const step = calmWindows >= SEARCH_WINDOWS ? Math.max(1, Math.floor(SEARCH_STEP * ready)) : 0;
  const count = Math.min(ready - step, Math.ceil(rate / proven - 1e-9));
  return { count, reason: 'what one instance can serve is not yet known' };
}

function limitOf(
  { service, peak, knownSeconds }: RequestsState,
  { ready, booting }: Sample,
  capacity: number | null,
): Bound | undefined {
  const { ceiling, baseline } = service.trial;
  if (ceiling) return { count: ceiling.count, reason: 'more instances did not help' };
  if (service.condition === 'failing') return { count: ready + booting, reason: 'more instances would not help' };

  // The jump from no traffic to some says little of the next jump, though a young forecast makes much of it.
  const isYoung = capacity !== null && knownSeconds < YOUNG.seconds;
  const plausible = isYoung ? Math.floor((YOUNG.factor * peak) / capacity + 1) : Infinity;
  if (baseline && baseline.limit < plausible) return { count: baseline.limit, reason: 'first to see if these help' };
  return isYoung ? { count: plausible, reason: 'that is well above the highest demand so far' } : undefined;
}

function warningOf({ offered, served, failed = 0, latency = 0 }: RequestReadings): string {
  const fate = failed > (offered - served) / 2 ? 'get 5xx' : 'are not served';
  const share = served < offered ? Math.round(100 * (1 - served / offered)) : 0;
  const symptom = share > 5 || !latency ? `${share} % of requests ${fate}` : `answers take ${brief(latency)} ms`;
  return `check the service and its database: more instances do not help, and ${symptom}`;
}
