/**
 * Gathers a service's samples into windows that are long enough to judge it by: five requests in a sample, of which four
 * are answered in the next, are no overload. A window never spans a change in the count of instances.
 */
import * as v from 'valibot';
import { amount } from '../forecast/schema';
import type { RequestReadings } from '../../messages';

/** A window is whole with this many requests or seconds, but never shorter than two answers take. */
const ENOUGH_REQUESTS = 100;
const ENOUGH_SECONDS = 9.5;

export const windowSumsSchema = v.object({
  seconds: amount,
  offered: amount,
  served: amount,
  failed: amount,
  /** The response times of those served, and the time that all spent in flight. */
  servedSeconds: amount,
  inFlightSeconds: amount,
  highestCpu: amount,
});
export type WindowSums = v.InferOutput<typeof windowSumsSchema>;

/** Rates are per second. */
export interface TrafficWindow {
  seconds: number;
  offered: number;
  served: number;
  failed: number;
  /** In seconds, or 0 if unknown. */
  latency: number;
  inFlight: number;
  highestCpu: number;
  /** Whether it counts single requests, which come at random, where a simulator's may flow evenly. */
  isCounted: boolean;
}

export function newWindowSums(): WindowSums {
  return { seconds: 0, offered: 0, served: 0, failed: 0, servedSeconds: 0, inFlightSeconds: 0, highestCpu: 0 };
}

/** Adds a sample of this many seconds, and returns the window if that completes it. */
export function gather(
  sums: WindowSums,
  requests: RequestReadings,
  cpu: number,
  elapsed: number,
  baseLatency: number,
): TrafficWindow | undefined {
  const latency = (requests.latency ?? 0) / 1000;
  sums.highestCpu = Math.max(sums.highestCpu, cpu);
  sums.seconds += elapsed;
  sums.offered += requests.offered * elapsed;
  sums.served += requests.served * elapsed;
  sums.failed += (requests.failed ?? 0) * elapsed;
  sums.servedSeconds += requests.served * elapsed * latency;
  sums.inFlightSeconds += (requests.concurrency ?? requests.served * latency) * elapsed;

  const { seconds, offered, served, failed, servedSeconds, inFlightSeconds, highestCpu } = sums;
  if (seconds < 2 * baseLatency || (offered < ENOUGH_REQUESTS && seconds < ENOUGH_SECONDS)) return undefined;
  Object.assign(sums, newWindowSums());
  return {
    seconds,
    offered: offered / seconds,
    served: served / seconds,
    failed: failed / seconds,
    latency: served ? servedSeconds / served : 0,
    inFlight: inFlightSeconds / seconds,
    highestCpu,
    isCounted: requests.concurrency !== undefined || Math.abs(served - Math.round(served)) < 1e-6,
  };
}
