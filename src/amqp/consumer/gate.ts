import type { Breaker } from './breaker';
import { ChurnMap } from './churn-map';
import type { Delivery } from './delivery';
import type { ReleaseQueue } from './release-queue';
import type { Pacer } from './pacer';

/** What holds releases back. These outlive a channel. */
export interface ReleaseLimits {
  prefetch: number;
  pacer: Pacer;
  breaker: Breaker;
  /** The end of a pause that the service has asked for, on the monotonic clock. */
  pausedUntil: number;
}

export interface GateListener {
  released(delivery: Delivery): void;
  /** The delivery has been in the flow for too long. The listener must make it `leave`. */
  timedOut(delivery: Delivery): void;
}

/** Below a very low rate the wait for a turn would overflow a timer. */
const LONGEST_WAIT_MS = 60_000;
/** Timeouts that fall due within this time of each other are found in one pass. */
const EXPIRY_GAP_MS = 50;

/** Releases deliveries from the line into the flow, as the limits allow and whatever the broker has sent. */
export class Gate {
  /** Oldest first. */
  readonly inFlight = new ChurnMap<Delivery, true>();
  /** Messages that the broker had ready at the last poll, less those that have come since. */
  expected = 0;
  private turn: NodeJS.Timeout | undefined;
  private deadline: NodeJS.Timeout | undefined;
  private releasing = false;
  private shut = false;

  constructor(
    private readonly line: ReleaseQueue,
    private readonly limits: ReleaseLimits,
    private readonly timeoutMs: number,
    private readonly listener: GateListener,
  ) {}

  /** Milliseconds for which the oldest delivery has been in flight. */
  age(now: number): number {
    const [oldest] = this.inFlight.keys();
    return oldest ? now - oldest.releasedAt : 0;
  }

  leave(delivery: Delivery): void {
    this.inFlight.delete(delivery);
  }

  /** The line has grown or a slot is free. Neither brings forward a turn that is being waited for. */
  advance(now: number): void {
    if (!this.turn) this.release(now);
  }

  /** A limit has changed. The release is put off for a moment, so that a new rate and prefetch take hold together. */
  reconsider(): void {
    queueMicrotask(() => this.release(performance.now()));
  }

  /** Releases all that may go now. */
  release(now: number): void {
    // A delivery can be settled while it is being released.
    if (this.releasing) return;
    clearTimeout(this.turn);
    this.turn = undefined;

    this.releasing = true;
    let wait = 0;
    while (this.canRelease() && (wait = this.takeTurn(now)) <= 0) this.releaseNext(now);
    this.releasing = false;

    if (wait > 0) {
      this.turn = setTimeout(() => this.release(performance.now()), Math.min(Math.ceil(wait), LONGEST_WAIT_MS));
    } else if (this.expected <= 0 || this.inFlight.size >= this.limits.prefetch) {
      // A wait for messages that the broker is known to have is a pause of the broker's, and is made up.
      this.limits.pacer.hold(now);
    }
  }

  /** Releases no more. */
  stop(): void {
    this.shut = true;
    clearTimeout(this.turn);
    clearTimeout(this.deadline);
  }

  private canRelease(): boolean {
    return !this.shut && this.line.available > 0 && this.inFlight.size < this.limits.prefetch;
  }

  /** Takes a turn and returns 0, or returns how long to wait for one. */
  private takeTurn(now: number): number {
    const { pacer, breaker, pausedUntil } = this.limits;
    const pause = Math.max(pausedUntil - now, breaker.wait(now));
    if (pause <= 0) return pacer.take(now);
    pacer.hold(now);
    return pause;
  }

  private releaseNext(now: number): void {
    const { breaker } = this.limits;
    const delivery = breaker.outage ? this.line.takeProbe() : this.line.take();
    if (breaker.outage) breaker.probed(now);

    this.inFlight.set(delivery, true);
    delivery.releasedAt = now;
    delivery.concurrency = this.inFlight.size;
    this.deadline ??= setTimeout(() => this.expire(), this.timeoutMs);
    this.listener.released(delivery);
  }

  private expire(): void {
    const now = performance.now();
    // A timeout frees a slot, so others may be released during this pass.
    let next = this.timeoutMs;
    for (const delivery of [...this.inFlight.keys()]) {
      const left = delivery.aliveAt + this.timeoutMs - now;
      if (left > 0) next = Math.min(next, left);
      else this.listener.timedOut(delivery);
    }
    if (this.shut || !this.inFlight.size) return void (this.deadline = undefined);
    this.deadline = setTimeout(() => this.expire(), Math.max(next, EXPIRY_GAP_MS));
  }
}
