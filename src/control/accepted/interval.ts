/** How the calls to a service ended during one of a consumer's samples. Durations are seconds. */
export interface CallInterval {
  seconds: number;
  /** Calls that began, and those that ended in each way. A parked message and a refused login count as failed. */
  released: number;
  accepted: number;
  refused: number;
  failed: number;
  /** Of the accepted calls: their mean latency and its standard deviation, and the mean calls in flight as each began. */
  latency: number;
  deviation: number;
  concurrency: number;
  /** The fewest calls in flight at which one was refused, that one included. */
  refusedConcurrency?: number;
  retryAfter?: number;
  /** The queue ran dry, so the service may have had room for more. */
  starved: boolean;
  /** The consumer has found the service down, and sends it only probes. */
  down: boolean;
}

/** Each step of a search lasts this many seconds at least, which evens out late timers. */
const MIN_ROUND_SECONDS = 0.5;

/** The seconds after which a new limit has shown its effect: the calls made under it have come back. */
export function roundSeconds(latency: number): number {
  return Math.max(MIN_ROUND_SECONDS, 1.5 * latency);
}
