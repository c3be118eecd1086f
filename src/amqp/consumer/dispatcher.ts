import type { ConsumeMessage } from 'amqplib';
import { reasonOf } from '../../values';
import type { BodyFormat } from '../incoming';
import type { DeliveryMessage } from '../types';
import type { Outcome } from './acks';
import type { HeldAttempts } from './attempts';
import { Blame } from './blame';
import { Claim } from './claim';
import { ACK, FIRST_DELAY, type Disposition } from './disposition';
import { Delivery } from './delivery';
import { Gate, type ReleaseLimits } from './gate';
import { InOrder } from './in-order';
import { ReleaseQueue } from './release-queue';
import { readDelivery, readLeniently } from './read';
import { Retries, type CopyTarget, type RetryOptions } from './retries';

export interface DispatcherOptions extends RetryOptions {
  /** The name that this queue's copies bear. */
  stem: string;
  ack: 'manual' | 'receipt';
  /** Seconds. */
  ackTimeout: number;
  body: BodyFormat;
  /** The value by which deliveries are kept in order, if they are. */
  orderKey?: (msg: DeliveryMessage) => unknown;
  /** A message that its queue has counted this many returns of is exchanged for a copy. */
  renewAt: number;
  /** Whether the broker sends unacked messages again after the channel has gone. */
  redelivers: boolean;
}

/** The flow's side. */
export interface FlowListener {
  released(msg: DeliveryMessage): void;
  /** For Catch and the log: the consumer itself has failed a delivery, or has parked it. */
  failed(problem: string, msg: DeliveryMessage): void;
  parked(reason: string): void;
}

export interface DispatcherListener extends FlowListener {
  decided(delivery: Delivery, decision: Disposition, now: number): void;
  settled(message: ConsumeMessage, outcome: Outcome): void;
  /** More deliveries may be waiting outside the flow than before. */
  steppedAside(): void;
}

/** 7 and "7" are one key. */
function keyText(key: unknown): string {
  return typeof key === 'string' ? key : JSON.stringify(key);
}

/** Takes each delivery of one channel from its arrival, through the flow as often as it needs, to its settlement. */
export class Dispatcher {
  readonly line = new ReleaseQueue();
  readonly gate: Gate;
  readonly retries: Retries;
  readonly blame: Blame;
  /** The last delivery had no value to be ordered by. */
  keyMissing = false;
  private readonly arrivals = new InOrder();
  private readonly releases = new InOrder();
  private ended = false;

  constructor(
    private readonly options: DispatcherOptions,
    limits: ReleaseLimits,
    target: CopyTarget,
    private readonly heldAttempts: HeldAttempts,
    private readonly listener: DispatcherListener,
  ) {
    this.gate = new Gate(this.line, limits, 1000 * options.ackTimeout, {
      released: (delivery) => this.release(delivery),
      timedOut: (delivery) =>
        this.fail(delivery, `end every path in an ack node: a delivery was not settled in ${options.ackTimeout} s`),
    });
    this.retries = new Retries(options, target, heldAttempts, {
      settle: (delivery, outcome) => this.settle(delivery, outcome, performance.now()),
      due: (delivery) => this.putBack(delivery),
      parked: (delivery, reason) => this.reportParked(delivery, reason),
    });
    this.blame = new Blame(limits.breaker, {
      charged: (delivery, retry) => this.retries.charge(delivery, retry),
      excused: (delivery, retry) => this.retries.excuse(delivery, retry),
      callsPending: () => this.gate.inFlight.size + this.line.available > 0,
      messagesPending: () => this.gate.expected > 0,
    });
  }

  /** Deliveries that have failed, and are still unacked. */
  get aside(): number {
    return this.retries.held.size + this.blame.suspects.size;
  }

  receive(message: ConsumeMessage, now: number): void {
    const { stem, orderKey, body } = this.options;
    const delivery = new Delivery(message, stem);
    this.gate.expected--;
    if (!orderKey) return this.admit(delivery, now);

    const read = (msg: DeliveryMessage): void => {
      const key = orderKey(msg);
      this.keyMissing = key === undefined;
      delivery.key = key === undefined ? undefined : keyText(key);
      this.admit(delivery, performance.now());
      this.listener.steppedAside();
    };
    // A body that cannot be read may still have its key in the routing key or a header.
    this.arrivals.run(() => readLeniently(delivery, body, read));
  }

  /** The channel is going, and with that the broker takes back all that is unsettled. */
  end(): void {
    this.ended = true;
    this.gate.stop();
    this.retries.end();
    this.blame.stop();
    for (const delivery of [...this.gate.inFlight.keys()]) {
      delivery.claim?.close(this.options.redelivers);
      this.gate.leave(delivery);
    }
  }

  private admit(delivery: Delivery, now: number): void {
    if (this.ended) return;
    if (delivery.returns < this.options.renewAt) return this.enqueue(delivery, now);
    this.retries.renew(delivery, {
      confirmed: () => this.listener.settled(delivery.message, 'ack'),
      refused: () => this.enqueue(delivery, performance.now()),
    });
  }

  private enqueue(delivery: Delivery, now: number): void {
    delivery.dueAt = this.heldAttempts.recall(delivery);
    this.line.add(delivery);
    this.gate.advance(now);
  }

  private putBack(delivery: Delivery): void {
    delivery.redelivered = true;
    this.line.putBack(delivery);
    this.gate.advance(performance.now());
  }

  private release(delivery: Delivery): void {
    const { listener, options } = this;
    if (delivery.dueAt !== undefined && this.resumeWait(delivery)) return;

    const claim = (delivery.claim = new Claim((decision) => this.decide(delivery, decision)));
    const read = (msg: DeliveryMessage): void => {
      if (!Claim.find(claim.token)) return;
      try {
        listener.released(msg);
      } catch (error) {
        return this.fail(delivery, `a delivery could not be sent into the flow: ${reasonOf(error)}`, 'buffer');
      }
      if (options.ack === 'receipt') claim.decide(ACK);
    };
    const unreadable = (error: unknown): void =>
      this.fail(delivery, `check Payload, or the sender: a body cannot be read: ${reasonOf(error)}`, 'buffer');
    this.releases.run(() => readDelivery(delivery, options.body, { read, unreadable }));
  }

  /** A delivery that was waiting for a retry when the last channel went waits out the rest of its delay. */
  private resumeWait(delivery: Delivery): boolean {
    const seconds = (delivery.dueAt! - Date.now()) / 1000;
    delivery.dueAt = undefined;
    if (seconds <= 0) return false;
    this.gate.leave(delivery);
    this.line.failed(delivery);
    this.retries.wait(delivery, seconds);
    this.listener.steppedAside();
    return true;
  }

  /** `body` is the form in which Catch can take the message. */
  private fail(delivery: Delivery, reason: string, body = this.options.body): void {
    const { claim } = delivery;
    if (!claim || !Claim.find(claim.token)) return;
    delivery.reportAs = body;
    void readLeniently(delivery, body, (msg) => queueMicrotask(() => this.listener.failed(reason, msg)));
    claim.decide({ action: 'requeue', delay: FIRST_DELAY, reason });
  }

  private decide(delivery: Delivery, decision: Disposition): number {
    const now = performance.now();
    this.gate.leave(delivery);
    if (decision.action === 'redeliver') {
      this.putBack(delivery);
      return 1;
    }

    this.listener.decided(delivery, decision, now);
    if (decision.action !== 'requeue') this.blame.succeeded(delivery, now);
    if (decision.action === 'requeue' || decision.action === 'park') this.stepAside(delivery, decision, now);
    else this.settle(delivery, decision.action, now);
    return 1;
  }

  private stepAside(delivery: Delivery, decision: Extract<Disposition, { reason: string }>, now: number): void {
    this.line.failed(delivery);
    if (decision.action === 'park') this.retries.giveUp(delivery, decision.reason);
    else if (decision.failure) this.blame.failed(delivery, decision, now);
    else this.retries.charge(delivery, decision);
    this.listener.steppedAside();
    this.gate.advance(now);
  }

  private settle(delivery: Delivery, outcome: Outcome, now: number): void {
    this.retries.forget(delivery);
    this.listener.settled(delivery.message, outcome);
    this.line.settled(delivery, outcome === 'ack');
    this.gate.advance(now);
  }

  private reportParked(delivery: Delivery, reason: string): void {
    const { attempts } = delivery.marks;
    const what = this.options.parkCopy ? 'parked' : 'rejected';
    const problem = `${what} a message after ${attempts} ${attempts === 1 ? 'attempt' : 'attempts'}: ${reason}`;
    this.listener.parked(reason);
    void readLeniently(delivery, delivery.reportAs ?? this.options.body, (msg) => {
      msg.amqp.attempt = attempts;
      this.listener.failed(problem, msg);
    });
  }
}
