/** What the flow decides about a delivery. */
import { backoffSeconds } from '../runtime/backoff';

export interface RetryPolicy {
  /** Seconds before the second attempt. */
  delay: number;
  /** The attempt after which the message is parked. By default it is the consumer's number. */
  attempts?: number;
}

/**
 * Why a call to a service failed. `throttled` (429) and `unavailable` (503) are refusals. An `unreachable` service never
 * saw the message. `unauthorized` is a 401. An `error` may be the fault of the message or of the service.
 */
export type CallFailure = 'throttled' | 'unavailable' | 'unreachable' | 'unauthorized' | 'error';

export interface Park {
  action: 'park';
  reason: string;
  /** The start of the service's answer. */
  answer?: string;
}

export interface Retry extends RetryPolicy, Omit<Park, 'action'> {
  action: 'requeue';
  /** Known only from the result of a call. */
  failure?: CallFailure;
  /** The seconds for which the service has asked not to be called. */
  retryAfter?: number;
}

/** `redeliver` is for a delivery that the flow has lost through no fault of the work. */
export type Decision = { action: 'ack' } | { action: 'reject' } | { action: 'redeliver' } | Park | Retry;

export const ACK: Decision = { action: 'ack' };
export const REDELIVER: Decision = { action: 'redeliver' };

/** From 1 s, twelve attempts double up to this delay, and span 34 minutes. */
export const MAX_DELAY_SECONDS = 1024;
/** A delay of 0 could not grow. */
const MIN_DELAY_SECONDS = 0.01;

/** A retry for a failure that no ack node has seen. */
export function retryFor(reason: string): Retry {
  return { action: 'requeue', delay: 1, reason };
}

export function isRefusal({ failure }: Retry): boolean {
  return failure === 'throttled' || failure === 'unavailable';
}

/** The attempt rule: refusals and an unreachable service use no attempt, and every other failure uses one. */
export function usesAttempt(retry: Retry): boolean {
  return !isRefusal(retry) && retry.failure !== 'unreachable';
}

/** The seconds to wait after this many failures. */
export function retryDelay(failures: number, delay: number): number {
  const first = Math.max(delay, MIN_DELAY_SECONDS);
  return backoffSeconds(failures, { first, longest: Math.max(first, MAX_DELAY_SECONDS) });
}
