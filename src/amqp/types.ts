import type { ConsumerSample, Message } from '../messages';

/** What the consumer node drives: a subscription to a real queue, or the lab's simulated plant. */
export interface Consumer {
  start(): void;
  stop(): void;
  /** A whole number, 1 or more. */
  setPrefetch(prefetch: number): void;
  /** Messages per second; 0 pauses and `null` lifts the limit. */
  setRateLimit(limit: number | null): void;
  /** The loop has acted on the sample of this time. A plant in lock step now advances. */
  answered(timestamp: number): void;
  close(): Promise<void>;
}

export interface SamplingOptions {
  prefetch: number;
  rateLimit: number | null;
  /** Seconds between samples. */
  interval: number;
}

export interface SampleListener {
  sample(sample: ConsumerSample): void;
  failed(error: Error): void;
}

export type Outcome = 'ack' | 'requeue' | 'reject';

/** `msg.amqp`. It is plain data, so it survives cloning and JSON. */
export interface Envelope {
  token: number;
  redelivered: boolean;
  /** 1, plus the times that this consumer has requeued the message. */
  attempt: number;
  exchange: string;
  properties: Record<string, unknown>;
}

export interface Delivery extends Message {
  topic: string;
  amqp: Envelope;
}
