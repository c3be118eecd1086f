import type { ConsumerSample, Message } from '../messages';
import type { Original } from './incoming';

/** What the consumer node drives: a subscription to a real queue, or the lab's simulated plant. */
export interface Consumer {
  start(): void;
  stop(): void;
  /** A whole number, 1 or more. */
  setPrefetch(prefetch: number): void;
  /** Messages per second; 0 pauses and `null` lifts the limit. */
  setRateLimit(limit: number | null): void;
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

/** `msg.amqp`. It is plain data, so it survives cloning and JSON. */
export interface Envelope {
  token: number;
  redelivered: boolean;
  /** 1, plus the times that the message has failed. */
  attempt: number;
  exchange: string;
  properties: Record<string, unknown>;
  /** What a publisher needs to pass the message on as it came. */
  original: Original;
  /** The `msg.parts` that the token stands for. */
  part?: string;
}

export interface DeliveryMessage extends Message {
  topic: string;
  amqp: Envelope;
}
