/** How the calls to a service ended during one of a consumer's samples. Durations are seconds. */
export interface CallInterval {
  seconds: number;
  /** Calls that began, and those that ended in each way. A parked message and a refused login count as failed. */
  released: number;
  accepted: number;
  refused: number;
  failed: number;
  /** For the accepted calls: the mean latency, its standard deviation, and the mean number of calls in flight at their start. */
  latency: number;
  deviation: number;
  concurrency: number;
  /** The fewest calls in flight at which one was refused, that one included. */
  refusedConcurrency?: number;
  retryAfter?: number;
  /** The queue was empty, so the service might have accepted more calls. */
  starved: boolean;
  /** The consumer has found the service down, and sends it only probes. */
  down: boolean;
}

/** Each step of a search lasts this many seconds at least, which evens out late timers. */
const MIN_ROUND_SECONDS = 0.5;

/** A round is the time after which a new limit has shown its effect, because the calls under that limit have ended. */
export function roundSeconds(latency: number): number {
  return Math.max(MIN_ROUND_SECONDS, 1.5 * latency);
}
