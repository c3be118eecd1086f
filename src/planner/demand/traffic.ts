/** A service's requests over some time. They are kept as counts, so that two spans of time add up. */
import type { Sample } from '../../scaling/sample';

/** Two rates clearly differ if one is this many times the other. */
export const CHANGE_FACTOR = 1.3;
/** A phase remembers at least this many answers and this many seconds. Its rates are then precise to 7 %. */
const MEMORY = { answers: 200, seconds: 20 };
/** A service neither falls behind nor catches up while its answers differ from the arrivals by less than this share. */
const BALANCED_SHARE = 0.1;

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
}

export type Throughput = Pick<Traffic, 'served' | 'instanceSeconds'>;

export const NO_TRAFFIC: Readonly<Traffic> = trafficOf({ ready: 0, cpu: 0 }, 0);

export function trafficOf(sample: Pick<Sample, 'requests' | 'ready' | 'cpu' | 'cpuStale'>, seconds: number): Traffic {
  const { offered = 0, served = 0, failed = 0, latency = 0, concurrency } = sample.requests ?? {};
  return {
    seconds,
    arrived: offered * seconds,
    served: served * seconds,
    failed: failed * seconds,
    instanceSeconds: sample.ready * seconds,
    requestSeconds: (concurrency ?? (served * latency) / 1000) * seconds,
    cpuSeconds: sample.cpuStale ? 0 : Math.min(1, sample.cpu / 100) * seconds,
  };
}

/** Adds two spans of time. Only the share `kept` of the earlier span counts. */
export function sum(earlier: Traffic, later: Traffic, kept = 1): Traffic {
  const total = { ...later };
  for (const name of Object.keys(total) as (keyof Traffic)[]) total[name] += kept * earlier[name];
  return total;
}

/** Adds a window to a phase, in which older traffic fades. */
export function extended(phase: Traffic, window: Traffic): Traffic {
  return sum(phase, window, Math.exp(-Math.min(window.served / MEMORY.answers, window.seconds / MEMORY.seconds)));
}

export function isFallingBehind({ served, arrived }: Traffic): boolean {
  return served <= (1 - BALANCED_SHARE) * arrived;
}

export function isBalanced({ served, arrived }: Traffic): boolean {
  return Math.abs(served - arrived) < BALANCED_SHARE * arrived;
}

/** The requests that one instance served in a second, plus this many standard deviations of that figure. */
export function throughputOf(traffic: Throughput, deviations = 0): number {
  return Math.max(0, traffic.served + deviations * deviationOf(traffic.served)) / traffic.instanceSeconds;
}

/** Whether the first traffic has a clearly higher rate than `scale` times the second, even if each is off by these deviations. */
export function exceeds(
  first: Traffic,
  second: Traffic,
  count: 'arrived' | 'served',
  deviations: number,
  scale = 1,
): boolean {
  const rate = (traffic: Traffic, sign: number): number =>
    (traffic[count] + sign * deviations * deviationOf(traffic[count])) / traffic.seconds;
  return rate(first, -1) > CHANGE_FACTOR * scale * rate(second, 1);
}

/** The mean number of requests in flight. */
export function inFlightOf({ requestSeconds, seconds }: Traffic): number {
  return seconds && requestSeconds / seconds;
}

/** The mean seconds that a request is in flight, by Little's law. */
export function latencyOf({ requestSeconds, served }: Traffic): number {
  return requestSeconds / served;
}

/** The standard deviation of a count of events that come at random. */
export function deviationOf(count: number): number {
  return Math.sqrt(count + 1);
}
