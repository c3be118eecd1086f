/** A service's requests over some time. They are kept as counts, so that two spans of time add up. */
import type { Sample } from '../../scaling/sample';

/** From this share of the CPU, the CPU is what limits the service, and its own reading gives the demand. */
export const FULL_CPU = 0.97;
/** Chance would outweigh what a smaller share of a window tells. */
const MIN_OVERLOADED_SHARE = 0.25;

export interface Traffic {
  seconds: number;
  /** Requests that arrived, that were served, and that got 5xx. */
  arrived: number;
  served: number;
  failed: number;
  /** The integrals over time of the ready instances, the requests in flight, and the CPU as a share of 1. */
  instanceSeconds: number;
  requestSeconds: number;
  cpuSeconds: number;
  /** The sum of the response times of the served requests. */
  responseSeconds: number;
}

export const NO_TRAFFIC: Readonly<Traffic> = {
  seconds: 0,
  arrived: 0,
  served: 0,
  failed: 0,
  instanceSeconds: 0,
  requestSeconds: 0,
  cpuSeconds: 0,
  responseSeconds: 0,
};

export function trafficOf({ requests, ready, cpu, cpuStale }: Sample, seconds: number): Traffic {
  const { offered = 0, served = 0, failed = 0, latency = 0, concurrency } = requests ?? {};
  const responseSeconds = (served * seconds * latency) / 1000;
  return {
    seconds,
    arrived: offered * seconds,
    served: served * seconds,
    failed: failed * seconds,
    instanceSeconds: ready * seconds,
    requestSeconds: concurrency === undefined ? responseSeconds : concurrency * seconds,
    cpuSeconds: cpuStale ? 0 : Math.min(1, cpu / 100) * seconds,
    responseSeconds,
  };
}

/** `one` plus `factor` times `other`. */
export function sum(one: Traffic, other: Traffic, factor = 1): Traffic {
  const total = { ...one };
  for (const name of Object.keys(total) as (keyof Traffic)[]) total[name] += factor * other[name];
  return total;
}

/**
 * The end of a window that began as calm as the window before it, from when its queue began to grow. A queue that grows
 * evenly to Q over a share f of the window adds f × Q / 2 to the mean in flight. `undefined` if too little is left.
 */
export function overloadedPart(window: Traffic, calm: Traffic): Traffic | undefined {
  const { seconds, arrived, served, failed, requestSeconds } = window;
  const [growth, added] = [arrived - served - failed, requestSeconds / seconds - calm.requestSeconds / calm.seconds];
  // Requests that were lost and did not wait leave no such trace.
  const hasFallen = served / seconds < calm.served / calm.seconds / 2;
  if (!requestSeconds || growth <= failed || (hasFallen && added < 1)) return window;
  const share = Math.min(1, (2 * added) / growth);
  const part = sum(window, calm, ((share - 1) * seconds) / calm.seconds);
  return share >= MIN_OVERLOADED_SHARE && part.served > 0
    ? { ...part, instanceSeconds: share * window.instanceSeconds }
    : undefined;
}

/** The mean response time in seconds, or 0 if it is not known. */
export function latencyOf({ served, responseSeconds }: Traffic): number {
  return served ? responseSeconds / served : 0;
}

/** The requests that one instance served in a second. */
export function throughputOf({ served, instanceSeconds }: Traffic): number {
  return served / instanceSeconds;
}

/** The same, as far as it was not chance. */
export function provenThroughputOf({ served, instanceSeconds }: Traffic): number {
  return Math.max(0, served - chanceIn(served)) / instanceSeconds;
}

/** Two standard deviations of a count of events that come at random. */
export function chanceIn(count: number): number {
  return 2 * Math.sqrt(count + 1);
}

export function isCpuFull({ cpuSeconds, seconds }: Traffic): boolean {
  return cpuSeconds >= FULL_CPU * seconds;
}
