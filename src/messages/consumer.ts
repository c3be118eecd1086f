import type { Message, RunMarks } from './message';

/** How the work ended for the deliveries that were settled in one interval. */
export interface Results {
  /** Acked. */
  accepted: number;
  /** Answered with 429, 503, or a 403 that is a rate limit. With Limit by, refusals are not counted here. */
  refused: number;
  /** Requeued, timed out, or ended in an error or another 5xx. */
  failed: number;
  /** Parked or rejected at once, as after a 404. */
  parked?: number;
}

export interface ConsumerState {
  prefetch: number;
  inFlight: number;
  backlog: number;
  /** Mean milliseconds from release to settlement. */
  latency: number;
  /** The queue was empty at some time, so the rate says nothing about the prefetch. */
  starved: boolean;
  /** The length of the interval. A refusal, or `msg.nextSample`, ends one early. */
  seconds?: number;
  results?: Results;
  /** Mean milliseconds from release to settlement of the accepted deliveries, if there were any. */
  acceptedLatency?: number;
  /** The standard deviation of those milliseconds. */
  acceptedDeviation?: number;
  /** The mean number of deliveries in the flow at the release of an accepted one, itself included. */
  acceptedConcurrency?: number;
  /** The lowest such number among the refused deliveries. */
  refusedConcurrency?: number;
  /** The seconds of the last `Retry-After` in the interval. */
  retryAfter?: number;
  /** The work is down and gets only probes, or a Status node has paused it, so the interval says nothing about its quota. */
  down?: boolean;
  /** False while the queue cannot be reached. Such a sample is sent only by a consumer that an adaptive node controls. */
  connected?: boolean;
  /** A prefetch or a rate has reached the consumer since its last sample. */
  commanded?: boolean;
  /** Limit by is set. Each key answers its own refusals, which `results` leaves out. */
  limitedByKey?: boolean;
}

export interface ConsumerSample extends Message, RunMarks {
  /** Deliveries released into the flow, per second. */
  payload: number;
  timestamp: number;
  consumer: ConsumerState;
}
