import { backoffSeconds } from '../../runtime/backoff';
import { reasonOf } from '../../values';
import type { Outcome } from './acks';
import type { HeldAttempts } from './attempts';
import type { Retry } from './disposition';
import type { Delivery } from './delivery';

/** Where copies go. Each call resolves when the broker has confirmed the copy. */
export interface CopyTarget {
  /** The copy comes back to the queue after this many seconds. */
  retry(delivery: Delivery, seconds: number): Promise<void>;
  park(delivery: Delivery, reason: string): Promise<void>;
}

export interface RetryOptions {
  /** The attempt after which a message is parked, unless an ack node has a number of its own. */
  attempts: number;
  /** Whether a retry keeps its message unacked, because a copy would lose its place or has nowhere to return to. */
  inPlace: boolean;
  parkCopy: boolean;
}

export interface RetryListener {
  /** The message may leave the queue. */
  settle(delivery: Delivery, outcome: Outcome): void;
  /** The delivery is due for the flow. */
  due(delivery: Delivery): void;
  parked(delivery: Delivery, reason: string): void;
}

interface CopyListener {
  confirmed: () => void;
  refused: () => void;
}

/** From 1 s, twelve attempts double up to this, and span 34 minutes. */
const LONGEST_DELAY_SECONDS = 1024;
/** A delay of 0 could not grow. */
const SHORTEST_DELAY_SECONDS = 0.01;
/** How often a message that could not be parked is tried again. */
const PARK_AGAIN_SECONDS = 5;

/** The wait after this many failures. */
export function retryDelay(failures: number, delay: number): number {
  const first = Math.max(delay, SHORTEST_DELAY_SECONDS);
  return backoffSeconds(failures, { first, longest: Math.max(first, LONGEST_DELAY_SECONDS) });
}

/** The path of a delivery that has failed: retry, then park. It leaves the queue only when its copy is confirmed. */
export class Retries {
  /** Deliveries that wait here, unacked, for a timer or a confirm. */
  readonly held = new Map<Delivery, NodeJS.Timeout | undefined>();
  /** Those of them that the broker would not take a copy of, and why. */
  readonly uncopied = new Map<Delivery, string>();
  /** The last failure that used an attempt, and when the last retry of such failures is due. */
  pending = { reason: '', until: 0 };
  private readonly copying = new Set<Promise<void>>();
  private ended = false;

  constructor(
    private readonly options: RetryOptions,
    private readonly target: CopyTarget,
    private readonly heldAttempts: HeldAttempts,
    private readonly listener: RetryListener,
  ) {}

  /** Uses an attempt. */
  charge(delivery: Delivery, { reason, delay, attempts = this.options.attempts }: Retry): void {
    const { marks } = delivery;
    marks.attempts++;
    marks.excusedAt = undefined;
    if (marks.attempts >= attempts) return this.park(delivery, reason);

    const seconds = retryDelay(marks.attempts, delay);
    this.pending = { reason, until: Math.max(this.pending.until, performance.now() + 1000 * seconds) };
    this.retry(delivery, seconds);
  }

  /** Uses none. Each delay is a queue at the broker, so a `Retry-After` there is rounded up to a power of two. */
  excuse(delivery: Delivery, { delay, retryAfter }: Retry): void {
    delivery.marks.excusedAt = Date.now();
    if (retryAfter === undefined) return this.retry(delivery, retryDelay(1, delay));
    this.retry(delivery, retryAfter, 2 ** Math.max(0, Math.ceil(Math.log2(retryAfter))));
  }

  /** Exchanges a message for a copy at the back of the queue, whose delivery count is 0. */
  renew(delivery: Delivery, { confirmed, refused }: CopyListener): void {
    this.copy(delivery, this.target.retry(delivery, 0), {
      confirmed,
      refused: () => {
        this.held.delete(delivery);
        refused();
      },
    });
  }

  /** Parks the message after this attempt, whatever its number. */
  giveUp(delivery: Delivery, reason: string): void {
    delivery.marks.attempts++;
    this.park(delivery, reason);
  }

  /** The delivery has left the queue. */
  forget(delivery: Delivery): void {
    if (this.uncopied.size) this.uncopied.delete(delivery);
    this.heldAttempts.forget(delivery);
  }

  /** The original is rejected, so that a dead-letter exchange gets it as well. */
  private park(delivery: Delivery, reason: string): void {
    const confirmed = (): void => {
      this.listener.settle(delivery, 'reject');
      this.listener.parked(delivery, reason);
    };
    if (!this.options.parkCopy) return confirmed();
    this.copy(delivery, this.target.park(delivery, reason), {
      confirmed,
      refused: () => this.after(delivery, PARK_AGAIN_SECONDS, () => this.park(delivery, reason)),
    });
  }

  /** Keeps the delivery out of the flow for a time. */
  wait(delivery: Delivery, seconds: number): void {
    this.after(delivery, seconds, () => {
      this.held.delete(delivery);
      this.listener.due(delivery);
    });
  }

  /** Resolves when the copies under way are confirmed or refused. */
  async copied(): Promise<void> {
    await Promise.all(this.copying);
  }

  /** The channel is going, and with that the broker takes back all that is held. */
  end(): void {
    this.ended = true;
    for (const timer of this.held.values()) clearTimeout(timer);
  }

  private retry(delivery: Delivery, seconds: number, secondsAtBroker = seconds): void {
    const hold = (): void => {
      this.heldAttempts.record(delivery, Date.now() + 1000 * seconds);
      this.wait(delivery, seconds);
    };
    if (this.options.inPlace) return hold();
    this.copy(delivery, this.target.retry(delivery, secondsAtBroker), {
      confirmed: () => this.listener.settle(delivery, 'ack'),
      refused: hold,
    });
  }

  private copy(delivery: Delivery, confirm: Promise<void>, then: CopyListener): void {
    this.held.set(delivery, undefined);
    const copying = confirm.then(
      () => {
        this.copying.delete(copying);
        if (this.ended) return;
        this.held.delete(delivery);
        this.uncopied.delete(delivery);
        then.confirmed();
      },
      (error) => {
        this.copying.delete(copying);
        if (this.ended) return;
        this.uncopied.set(delivery, reasonOf(error));
        then.refused();
      },
    );
    this.copying.add(copying);
  }

  private after(delivery: Delivery, seconds: number, action: () => void): void {
    this.held.set(delivery, setTimeout(action, 1000 * seconds));
  }
}
