import { backoffSeconds } from '../../runtime/backoff';

/** In seconds. The longest is that of Kubernetes' crash loops. */
const BACKOFF = { first: 1, longest: 300 };

/** Failures in a row of one kind of action, and when it may be tried again. */
export class FailureStreak {
  count = 0;
  lastAt = -Infinity;
  /** The reason for the last failure, until the streak is cleared. */
  reason: string | undefined;

  /** Failures at one time, as of instances that were started together, count once. */
  add(reason: string, now: number): void {
    if (now !== this.lastAt) this.count++;
    this.lastAt = now;
    this.reason = reason;
  }

  clear(): void {
    this.count = 0;
    this.reason = undefined;
  }

  allowsRetry(now: number): boolean {
    return now >= this.lastAt + backoffSeconds(this.count, BACKOFF);
  }
}
