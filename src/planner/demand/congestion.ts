/** Tells from a service's traffic whether its instances have more requests than they can carry. */
import * as v from 'valibot';
import { amount } from '../forecast/schema';
import type { Sample } from '../../scaling/sample';
import { clamp } from '../../values';
import { LIMITING_CPU } from './cpu';
import type { TrafficWindow } from './traffic-window';

/** Answers have queued if they take this many times the base latency, or twice it and this many seconds more than it. */
const SLOW_FACTOR = 3;
const SLOW_SECONDS = 1;
/** Answers within this factor of the base latency have not. */
const PROMPT_FACTOR = 1.3;
/** From this CPU %, slow answers are the CPU's doing, and its own reading asks for instances. */
export const BUSY_CPU = 50;
/** Fewer lost requests than this share, or than this number, are noise. */
const LOST_SHARE = 0.02;
const LOST_REQUESTS = 3;
/** The share of the unserved requests that still counts a window later, so that a slight overload adds up. */
const UNSERVED_KEPT = 0.8;
/** A load within this factor of one that was carried is no new load. */
const CHANCE_FACTOR = 1.15;
/** A mean latency of this many requests is trusted in full. */
const TRUSTED_REQUESTS = 20;
/** The base latency follows a rise, and the usual share of errors a fall, over this many seconds. */
const FOLLOW_SECONDS = 3600;
/** Answers faster than this many seconds are not suspected of having queued unless faster ones were seen. */
const PROMPT_SECONDS = 0.5;

export const congestionStateSchema = v.object({
  /** Seconds that an answer takes with no queue, and whether that is only a suspicion. */
  baseLatency: v.nullable(amount),
  suspected: v.boolean(),
  /** The share of requests that fail however many instances there are. */
  errorShare: amount,
  /** Requests offered of late and not served, and the smoothed number in flight. */
  unserved: amount,
  inFlight: amount,
});
export type CongestionState = v.InferOutput<typeof congestionStateSchema>;

/**
 * - `losing`: fewer requests are served than are offered.
 * - `queueing`: answers are slow, and the queue behind that is not shrinking.
 * - `draining`: answers are slow from a queue that is shrinking.
 * - `failing`: instances answer promptly, and with 5xx, at a load that they have carried before.
 */
export const conditionSchema = v.picklist(['calm', 'losing', 'queueing', 'draining', 'failing']);
export type Condition = v.InferOutput<typeof conditionSchema>;

export function isLosing(condition: Condition): boolean {
  return condition === 'losing' || condition === 'failing';
}

export function isMostlyLost({ offered, served }: Pick<TrafficWindow, 'offered' | 'served'>): boolean {
  return served < offered / 2;
}

export function newCongestionState(): CongestionState {
  return { baseLatency: null, suspected: false, errorShare: 0, unserved: 0, inFlight: 0 };
}

/** `proven` is the most requests a second that one instance has served without congestion. */
export function diagnose(state: CongestionState, sample: Sample, window: TrafficWindow, proven: number): Condition {
  const { offered, served, failed, latency, inFlight, highestCpu: cpu } = window;
  const wasCarried = offered / sample.ready <= CHANCE_FACTOR * proven;
  // A full CPU explains a loss, but not the loss of most of a load that these instances have carried before.
  const losing = followLoss(state, window) && (cpu < LIMITING_CPU || (wasCarried && isMostlyLost(window)));
  if (latency) learnBaseLatency(state, sample, window, losing);
  const slowdown = latency / (state.baseLatency ?? Infinity);

  const shrinking = served + failed > (1 + LOST_SHARE) * offered || inFlight < 0.97 * state.inFlight;
  state.inFlight += 0.3 * (inFlight - state.inFlight);

  if (losing) {
    const allAnswered = failed > 0.8 * (offered - served) && slowdown < PROMPT_FACTOR;
    return allAnswered && wasCarried ? 'failing' : 'losing';
  }
  // With less than one request in flight at each instance, none has waited for another.
  if (latency <= slowLatency(state) || inFlight <= sample.ready || cpu >= BUSY_CPU) return 'calm';
  return shrinking ? 'draining' : 'queueing';
}

/** The seconds above which answers have queued. */
export function slowLatency({ baseLatency }: CongestionState): number {
  if (baseLatency === null) return Infinity;
  return clamp(baseLatency + SLOW_SECONDS, 2 * baseLatency, SLOW_FACTOR * baseLatency);
}

/** Takes the service to be crowded until more instances show otherwise: at worst, each works on one request at a time. */
export function suspectQueue(state: CongestionState, ready: number, { latency, inFlight }: TrafficWindow): void {
  const oneAtATime = Math.max(latency / Math.max(1, inFlight / ready), PROMPT_SECONDS / SLOW_FACTOR);
  if (latency > SLOW_FACTOR * oneAtATime) Object.assign(state, { suspected: true, baseLatency: oneAtATime });
}

/** Takes the present latency for the service's own, once more instances have failed to lower it. */
export function acceptLatency(state: CongestionState, latency: number): void {
  if (latency) state.baseLatency = latency;
  state.suspected = false;
}

/** Whether more requests are lost than chance and the service's usual errors explain. */
function followLoss(state: CongestionState, { offered, served, latency, seconds, isCounted }: TrafficWindow): boolean {
  const requests = offered * seconds;
  const missing = requests * (1 - state.errorShare) - served * seconds;
  state.unserved = Math.max(0, UNSERVED_KEPT * state.unserved + missing);
  if (served >= (1 - state.errorShare / 2) * offered) state.errorShare *= Math.exp(-seconds / FOLLOW_SECONDS);

  // By chance the errors vary, and so does the number that are under way as a window ends.
  const underWay = offered * (state.baseLatency ?? Math.min(latency, PROMPT_SECONDS));
  const chance = isCounted ? LOST_REQUESTS + 3 * Math.sqrt(underWay + 2 * state.errorShare * requests) : 0;
  // While answers are as prompt as ever, a rise in traffic is simply served one latency later.
  const isPrompt = latency > 0 && latency < PROMPT_FACTOR * (state.baseLatency ?? 0);
  return missing > LOST_SHARE * requests && state.unserved > chance + (isPrompt ? underWay : 0);
}

function learnBaseLatency(state: CongestionState, sample: Sample, window: TrafficWindow, losing: boolean): void {
  const { ready, min } = sample;
  const { latency, served, seconds } = window;
  if (state.baseLatency === null) {
    state.baseLatency = latency;
    // Clients that wait for their answers may have crowded the fleet from its first sample on. That shows only when
    // the count changes, and the smallest fleet can only grow.
    if (!losing && ready <= Math.max(1, min)) suspectQueue(state, ready, window);
    return;
  }

  const change = latency - state.baseLatency;
  if (change < 0) {
    // A far lower latency is believed from few requests: the base was then measured on a queue.
    const trust = Math.min(1, (served * seconds) / TRUSTED_REQUESTS);
    state.baseLatency += change * (latency * SLOW_FACTOR < state.baseLatency ? Math.sqrt(trust) : trust / 2);
    state.suspected = false;
  } else if (!losing && latency < slowLatency(state)) {
    state.baseLatency += change * Math.min(1, seconds / FOLLOW_SECONDS);
    state.suspected = false;
  }
}
