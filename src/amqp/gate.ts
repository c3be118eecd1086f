import type { ConsumeMessage } from 'amqplib';
import { reasonOf } from '../values';
import { Attempts } from './attempts';
import { decode, type BodyFormat } from './body';
import { Fifo } from './fifo';
import type { Pacer } from './pacer';
import { awaitVerdict, newToken, revoke, type Verdict } from './settlement';
import type { Delivery, Outcome } from './types';

export interface GateOptions {
  ack: 'manual' | 'receipt';
  /** Seconds. */
  ackTimeout: number;
  body: BodyFormat;
}

export interface GateListener {
  released: (delivery: Delivery) => void;
  /** The gate itself has requeued or rejected this delivery. */
  refused: (error: Error, delivery: Delivery) => void;
  settled(message: ConsumeMessage, outcome: Outcome): void;
}

interface Flight {
  message: ConsumeMessage;
  token: number;
  attempt: number;
  releasedAt: number;
  /** Set while the delivery waits out the delay before its requeue. */
  requeue?: NodeJS.Timeout;
}

/** Below a very low rate the wait for a turn would overflow a timer. */
const LONGEST_WAIT_MS = 60_000;

/**
 * The flow's side of a consumer, for the life of one channel. It releases messages in order, each when the pacer gives
 * it a turn and fewer than `prefetch` are in flight, whatever the broker has sent.
 */
export class Gate {
  /** Running totals; `latency` is in milliseconds. */
  readonly totals = { released: 0, settled: 0, latency: 0 };
  /** Messages that the broker had ready at the last poll, less those that have come since. */
  expected = 0;
  private readonly queue = new Fifo<ConsumeMessage>();
  /** Oldest first. */
  private readonly flights = new Set<Flight>();
  private readonly attempts = new Attempts();
  private turn: NodeJS.Timeout | undefined;
  private deadline: NodeJS.Timeout | undefined;
  private drained: (() => void) | undefined;
  private shut = false;

  constructor(
    private readonly options: GateOptions,
    private prefetch: number,
    private readonly pacer: Pacer,
    private readonly listener: GateListener,
  ) {}

  get waiting(): number {
    return this.queue.length;
  }

  get inFlight(): number {
    return this.flights.size;
  }

  /** Milliseconds for which the oldest delivery has been in flight. */
  age(now: number): number {
    const [oldest] = this.flights;
    return oldest ? now - oldest.releasedAt : 0;
  }

  add(message: ConsumeMessage): void {
    this.expected--;
    this.queue.push(message);
    if (!this.turn) this.release(performance.now());
  }

  setPrefetch(prefetch: number): void {
    this.prefetch = prefetch;
    this.reconsider();
  }

  /** A limit has changed. The release is put off for a moment, so that a new rate and prefetch take hold together. */
  reconsider(): void {
    queueMicrotask(() => this.release(performance.now()));
  }

  /** Releases all that may go now. */
  release(now: number): void {
    clearTimeout(this.turn);
    this.turn = undefined;
    while (!this.shut && this.queue.length && this.flights.size < this.prefetch) {
      const wait = this.pacer.take(now);
      if (wait > 0) {
        this.turn = setTimeout(() => this.release(performance.now()), Math.min(Math.ceil(wait), LONGEST_WAIT_MS));
        return;
      }
      this.releaseOne(this.queue.shift()!, now);
    }
    // A wait for messages that the broker is known to have is a pause of the broker's, and is made up.
    if (this.expected <= 0 || this.flights.size >= this.prefetch) this.pacer.hold(now);
  }

  /** Releases no more, and resolves when nothing is in flight. */
  drain(): Promise<void> {
    this.shut = true;
    return new Promise((resolve) => (this.flights.size ? (this.drained = resolve) : resolve()));
  }

  /** The channel is going, and with that the broker requeues all that is unsettled. */
  end(): void {
    this.shut = true;
    clearTimeout(this.turn);
    clearTimeout(this.deadline);
    for (const { token, requeue } of this.flights) {
      revoke(token);
      clearTimeout(requeue);
    }
    this.flights.clear();
  }

  private releaseOne(message: ConsumeMessage, now: number): void {
    const flight: Flight = { message, token: newToken(), attempt: this.attempts.begin(message), releasedAt: now };
    let payload;
    try {
      payload = decode(message.content, message.properties, this.options.body);
    } catch (error) {
      this.listener.settled(message, 'reject');
      const problem = new Error(`rejected a message whose body cannot be read: ${reasonOf(error)}`);
      return this.listener.refused(problem, deliveryOf(flight, message.content));
    }
    this.totals.released++;
    if (this.options.ack === 'receipt') {
      this.listener.settled(message, 'ack');
    } else {
      this.flights.add(flight);
      awaitVerdict(flight.token, (verdict) => this.judge(flight, verdict));
      this.deadline ??= setTimeout(() => this.expire(), this.options.ackTimeout * 1000);
    }
    this.listener.released(deliveryOf(flight, payload));
  }

  private judge(flight: Flight, { action, delay, attempts = Infinity }: Verdict): void {
    if (action !== 'requeue') return this.land(flight, action);
    if (flight.attempt >= attempts)
      return this.refuse(flight, 'reject', `rejected a message after ${attempts} attempts`);
    // It keeps its slot meanwhile, so work that fails slows the consumer down.
    flight.requeue = setTimeout(() => this.land(flight, 'requeue'), delay * 1000);
  }

  private land(flight: Flight, outcome: Outcome): void {
    const now = performance.now();
    this.flights.delete(flight);
    this.totals.settled++;
    this.totals.latency += now - flight.releasedAt;
    if (outcome === 'requeue') this.attempts.failed(flight.message, flight.attempt);
    this.listener.settled(flight.message, outcome);
    if (!this.flights.size) this.drained?.();
    if (!this.turn) this.release(now);
  }

  private refuse(flight: Flight, outcome: Outcome, reason: string): void {
    const { content, properties } = flight.message;
    revoke(flight.token);
    this.land(flight, outcome);
    this.listener.refused(new Error(reason), deliveryOf(flight, decode(content, properties, this.options.body)));
  }

  private expire(): void {
    const { ackTimeout } = this.options;
    const now = performance.now();
    for (const flight of this.flights) {
      if (flight.requeue) continue;
      const left = flight.releasedAt + ackTimeout * 1000 - now;
      if (left > 0) return void (this.deadline = setTimeout(() => this.expire(), left));
      const reason = `requeued a delivery that was not settled in ${ackTimeout} s: every path must end in an ack node`;
      this.refuse(flight, 'requeue', reason);
    }
    this.deadline = undefined;
  }
}

function deliveryOf({ message, token, attempt }: Flight, payload: unknown): Delivery {
  const { routingKey, redelivered, exchange } = message.fields;
  const properties = message.properties as unknown as Record<string, unknown>;
  return { payload, topic: routingKey, amqp: { token, redelivered, attempt, exchange, properties } };
}
