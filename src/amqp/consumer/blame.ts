import type { Breaker } from './breaker';
import { isRefusal, type Retry } from './disposition';
import type { Delivery } from './delivery';

export interface BlameListener {
  /** The failure was the message's, and uses an attempt. */
  charged(delivery: Delivery, retry: Retry): void;
  /** It was the service's. */
  excused(delivery: Delivery, retry: Retry): void;
  /** Whether any call is under way or about to be, from which more could be learned. */
  callsPending(): boolean;
  /** Whether the broker has more messages to send. */
  messagesPending(): boolean;
}

interface Suspect {
  retry: Retry;
  failedAt: number;
  /** Whether this failure counted towards an outage. */
  counted: boolean;
}

/** How long a failure waits for other calls to explain it when there are none. */
const WAIT_MS = 300;
/** How long it waits for messages that the broker has, but may never send to this consumer. */
const BROKER_WAIT_MS = 10_000;

/**
 * Decides whether a failed call was the fault of its message or of the service. One failure cannot tell, so it waits for
 * the next calls: if a later one succeeds the message is charged, and if the breaker opens it is excused. With no more
 * calls to go by, it is charged, unless the service could not be reached or has failed another message in the same way.
 */
export class Blame {
  readonly suspects = new Map<Delivery, Suspect>();
  /** The release of the latest call that has succeeded. */
  private lastSuccess = -Infinity;
  /** When the last success came back. */
  private workingAt = -Infinity;
  /** The last failure since then, and whether another message had failed for the same reason just before. */
  private lastFailure: { reason: string; body: Buffer; shared: boolean } | undefined;
  /** The end of the last outage. */
  private recoveredAt = -Infinity;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly breaker: Breaker,
    private readonly listener: BlameListener,
  ) {}

  succeeded({ releasedAt }: Delivery, now: number): void {
    if (this.breaker.outage) this.recoveredAt = now;
    this.breaker.succeeded();
    this.workingAt = now;
    this.lastFailure = undefined;
    this.lastSuccess = Math.max(this.lastSuccess, releasedAt);
    if (this.suspects.size) this.resolve(({ failedAt }) => (failedAt <= releasedAt ? 'charged' : undefined));
  }

  failed(delivery: Delivery, retry: Retry, now: number): void {
    const { breaker } = this;
    const { failure, reason } = retry;
    if (delivery.releasedAt < this.recoveredAt) {
      // A call that was made during the outage can time out long after it.
      this.listener.excused(delivery, retry);
    } else if (isRefusal(retry)) {
      if (failure === 'unavailable') breaker.unavailable(reason, now);
      this.listener.excused(delivery, retry);
    } else {
      const counted = failure === 'unreachable' || !this.failedWhileServiceWorked(delivery, now);
      if (counted) breaker.failed(reason, now);
      if (counted && delivery.releasedAt >= this.workingAt) this.compare(delivery, reason);
      this.suspects.set(delivery, { retry, failedAt: now, counted });
      this.timer ??= setTimeout(() => this.resolveUnexplained(), WAIT_MS);
    }
    if (breaker.outage) this.resolve(() => 'excused');
  }

  stop(): void {
    clearTimeout(this.timer);
  }

  /** Another failure of such a message says nothing of the service. */
  private failedWhileServiceWorked({ marks: { attempts, excusedAt } }: Delivery, now: number): boolean {
    if (attempts > 0) return true;
    return excusedAt !== undefined && Date.now() - excusedAt > now - this.lastSuccess;
  }

  private compare({ message: { content } }: Delivery, reason: string): void {
    const last = this.lastFailure;
    const shared = last?.reason === reason && (last.shared || !last.body.equals(content));
    this.lastFailure = { reason, body: content, shared };
  }

  private resolveUnexplained(): void {
    const now = performance.now();
    const { listener, breaker, lastFailure } = this;
    let wait = listener.messagesPending() ? BROKER_WAIT_MS : 0;
    if (listener.callsPending()) wait = Infinity;
    this.resolve(({ retry, failedAt, counted }) => {
      if (now - failedAt < Math.max(WAIT_MS / 2, counted ? wait : 0)) return undefined;
      if (lastFailure?.shared) breaker.trip(lastFailure.reason, now);
      return breaker.outage || retry.failure === 'unreachable' ? 'excused' : 'charged';
    });
    this.timer = this.suspects.size ? setTimeout(() => this.resolveUnexplained(), WAIT_MS) : undefined;
  }

  private resolve(judge: (suspect: Suspect) => 'charged' | 'excused' | undefined): void {
    for (const [delivery, suspect] of this.suspects) {
      const finding = judge(suspect);
      if (!finding) continue;
      this.suspects.delete(delivery);
      this.listener[finding](delivery, suspect.retry);
    }
  }
}
