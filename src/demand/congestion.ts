/** Tells from a service's traffic whether its instances have more requests than they can carry. */
import * as v from 'valibot';
import { amount } from '../forecast/online/schema';
import type { RequestReadings } from '../messages';
import type { Sample } from '../scaling/sample';
import { LIMITING_CPU } from './cpu';
import type { Timing } from './types';

/** Answers that take this many times the base latency have queued. */
export const SLOW_FACTOR = 3;
/** From this CPU %, slow answers are the CPU's doing, and its own reading asks for instances. */
export const BUSY_CPU = 50;
/** Fewer lost requests than this share, or than this number, are noise. */
const LOST_SHARE = 0.02;
const LOST_REQUESTS = 3;
/** A mean latency of this many requests is trusted in full. */
const TRUSTED_REQUESTS = 20;
/** The base latency follows a rise over this many seconds, and a fall at once. */
const BASE_RISE_SECONDS = 3600;
/** Answers faster than this many seconds are not suspected of having queued unless faster ones were seen. */
const PROMPT_SECONDS = 0.5;

export const congestionStateSchema = v.object({
  /** Seconds that an answer takes with no queue, and whether that is only a suspicion. */
  baseLatency: v.nullable(amount),
  suspected: v.boolean(),
  /** Requests offered of late and not served, and the smoothed number in flight. */
  unserved: amount,
  inFlight: amount,
});
export type CongestionState = v.InferOutput<typeof congestionStateSchema>;

export interface Congestion {
  /** Fewer are served than are offered. */
  losing: boolean;
  /** Answers are slow, and the queue behind that is not shrinking. */
  queueing: boolean;
  /** Answers are slow from a queue that is shrinking. */
  draining: boolean;
  /** Requests in flight or held, beyond those that are being worked on. */
  queued: number;
  /** Seconds, or 0 if unknown. */
  latency: number;
}

export function newCongestionState(): CongestionState {
  return { baseLatency: null, suspected: false, unserved: 0, inFlight: 0 };
}

export function readCongestion(
  state: CongestionState,
  sample: Sample,
  requests: RequestReadings,
  { elapsed }: Timing,
): Congestion {
  const { offered, served, failed = 0, concurrency, waiting = 0 } = requests;
  const cpu = sample.cpuStale ? 0 : sample.cpu;
  const latency = (requests.latency ?? 0) / 1000;
  const inFlight = concurrency ?? served * latency;

  const losing = isLosing(state, requests, elapsed) && cpu < LIMITING_CPU;
  if (latency && served) learnBaseLatency(state, sample, { latency, inFlight, losing, served, elapsed });
  const base = state.baseLatency ?? latency;

  // With less than one request in flight at each instance, none has waited for another.
  const slow = latency > SLOW_FACTOR * base && inFlight > sample.ready && cpu < BUSY_CPU;
  const shrinking = served > (1 + LOST_SHARE) * offered || inFlight < 0.97 * state.inFlight;
  state.inFlight += 0.3 * (inFlight - state.inFlight);

  const queued = waiting + (slow || losing ? Math.max(0, inFlight - (served + failed) * base) : 0);
  return { losing, queueing: slow && !shrinking, draining: slow && shrinking && !losing, queued, latency };
}

/** Takes the present latency for the service's own, once more instances have failed to lower it. */
export function acceptLatency(state: CongestionState, latency: number): void {
  if (latency) state.baseLatency = latency;
  state.suspected = false;
}

function isLosing(state: CongestionState, requests: RequestReadings, elapsed: number): boolean {
  const { offered, served, latency, concurrency } = requests;
  const missing = (offered - served) * elapsed;
  state.unserved = Math.max(0, state.unserved / 2 + missing);

  // A rise in traffic is served one latency later, and real requests come one by one.
  const underWay = (offered - served) * (state.baseLatency ?? (latency ?? 0) / 1000) * 2;
  const chance = concurrency !== undefined && offered * elapsed >= 1 ? LOST_REQUESTS : 0;
  return missing > LOST_SHARE * offered * elapsed && state.unserved > underWay + chance;
}

function learnBaseLatency(
  state: CongestionState,
  { ready, min }: Sample,
  seen: { latency: number; inFlight: number; losing: boolean; served: number; elapsed: number },
): void {
  const { latency, inFlight, losing, served, elapsed } = seen;
  if (state.baseLatency === null) {
    // Clients that wait for their answers may have crowded the smallest fleet from its first sample on. Whether they
    // have shows only when it grows, so it is suspected: at best, an instance works on one request at a time.
    const oneAtATime = Math.max(latency / Math.max(1, inFlight / ready), PROMPT_SECONDS / SLOW_FACTOR);
    state.suspected = !losing && ready <= Math.max(1, min) && latency > SLOW_FACTOR * oneAtATime;
    state.baseLatency = state.suspected ? oneAtATime : latency;
    return;
  }

  const change = latency - state.baseLatency;
  if (change < 0) {
    // A far lower latency is believed from few requests: the base was then measured on a queue.
    const trust = Math.min(1, (served * elapsed) / TRUSTED_REQUESTS);
    state.baseLatency += change * (latency * SLOW_FACTOR < state.baseLatency ? Math.sqrt(trust) : trust / 2);
    state.suspected = false;
  } else if (!losing && latency < SLOW_FACTOR * state.baseLatency) {
    state.baseLatency += change * Math.min(1, elapsed / BASE_RISE_SECONDS);
    state.suspected = false;
  }
}
