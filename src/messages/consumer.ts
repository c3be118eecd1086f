import type { Message, RunMarks } from './message';

export interface ConsumerState {
  prefetch: number;
  inFlight: number;
  backlog: number;
  /** Mean milliseconds from release to settlement. */
  latency: number;
  /** The queue ran dry, so the rate says nothing about the prefetch. */
  starved: boolean;
}

export interface ConsumerSample extends Message, RunMarks {
  /** Deliveries released into the flow, per second. */
  payload: number;
  timestamp: number;
  consumer: ConsumerState;
}
