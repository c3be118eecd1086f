import type { Message, RunMarks } from './message';

/** How the work ended for the deliveries that were settled in one interval. */
export interface Results {
  /** Acked, or answered with a status that is about the message and not about the service, such as 404. */
  accepted: number;
  /** Answered with 429 or 503. */
  refused: number;
  /** Requeued, timed out, or ended in an error or another 5xx. */
  failed: number;
}

export interface ConsumerState {
  prefetch: number;
  inFlight: number;
  backlog: number;
  /** Mean milliseconds from release to settlement. */
  latency: number;
  /** The queue ran dry, so the rate says nothing about the prefetch. */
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
  /** The least such number among the refused. */
  refusedConcurrency?: number;
  /** The seconds of the last `Retry-After` in the interval. */
  retryAfter?: number;
  /** The work is down and gets only probes, so the interval says nothing about its quota. */
  down?: boolean;
}

export interface ConsumerSample extends Message, RunMarks {
  /** Deliveries released into the flow, per second. */
  payload: number;
  timestamp: number;
  consumer: ConsumerState;
}
