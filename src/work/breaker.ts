import { backoffSeconds } from '../runtime/backoff';
import { retryDelay, usesAttempt, type Retry } from './decision';
import type { Job } from './job';

/** Failures in a row that open the breaker. A service that fails 30 % at random shows as many once in 400 calls. */
const FAILURES_TO_OPEN = 5;
/** A quota can answer hundreds of calls in a row with 503. They count as an outage only when they last this long. */
const UNAVAILABLE_MS = 500;
/** The first probe is quick, so that a false alarm costs little. The longest gap is how late a recovery may be seen. */
const PROBE_GAPS = { first: 0.25, longest: 4 };
/** The longest gap between probes that use attempts. With the default retry delays, ten messages then last 85 minutes. */
const MAX_SPACED_GAP_SECONDS = 120;

/**
 * A circuit breaker: a service that only fails gets only probes, until one succeeds. Times are milliseconds.
 *
 * A failed probe may use an attempt. The messages then wait for their retry delays one after another, and not all at the
 * same time: the gap before a probe is the retry delay of its message. Ten messages that have used five attempts each
 * are tried 16 s apart. When a probe succeeds, all of them are ready.
 */
export class Breaker {
  private cause: Retry | undefined;
  private probeCount = 0;
  private lastProbeAt = 0;
  private failures = 0;
  private failingSince = 0;
  private lastFailureAt = 0;
  /** The release time of the latest call that has succeeded. */
  private lastSuccess = -Infinity;

  /** The last failure, while the breaker is open. */
  get outage(): Retry | undefined {
    return this.cause;
  }

  /** The breaker is open, and a probe that fails like the last one uses an attempt. */
  get probesUseAttempts(): boolean {
    return !!this.cause && usesAttempt(this.cause);
  }

  /** How many probes have been sent in this outage. */
  get probes(): number {
    return this.probeCount;
  }

  succeeded({ releasedAt }: Job): void {
    this.cause = undefined;
    this.failures = this.probeCount = 0;
    this.lastSuccess = Math.max(this.lastSuccess, releasedAt);
  }

  failed(job: Job, retry: Retry, now: number): void {
    const { failure } = retry;
    if (!failure || failure === 'throttled' || !(this.cause || this.suggestsOutage(job, retry))) return;

    if (this.failures++ === 0) this.failingSince = now;
    this.lastFailureAt = now;
    if (!this.cause) {
      const hasNeverLoggedIn = failure === 'unauthorized' && this.lastSuccess === -Infinity;
      const isLongEnough = failure !== 'unavailable' || now - this.failingSince >= UNAVAILABLE_MS;
      if (!hasNeverLoggedIn && (this.failures < FAILURES_TO_OPEN || !isLongEnough)) return;
      this.lastProbeAt = now;
    }
    this.cause = retry;
  }

  /** Whether a call has failed since this time, and none has succeeded after it. */
  failedSince(time: number): boolean {
    return this.failures > 0 && this.lastFailureAt >= time;
  }

  /** How long to wait before asking again whether this job may be the probe. `waiting` counts the jobs that could be. */
  wait(probe: Job, waiting: number, now: number): number {
    if (!this.cause) return 0;
    const delay = this.probesUseAttempts ? retryDelay(probe.attempts, this.cause.delay) : 0;
    // With only a few messages the gap is longer, or they would use their attempts much sooner than usual.
    const spaced = Math.max(Math.min(delay, MAX_SPACED_GAP_SECONDS), delay / waiting);
    const gap = Math.max(spaced, backoffSeconds(this.probeCount + 1, PROBE_GAPS));
    // A message with fewer attempts may arrive meanwhile, and its gap is shorter.
    return Math.min(this.lastProbeAt + 1000 * gap - now, 1000 * PROBE_GAPS.longest);
  }

  released(now: number): void {
    if (!this.cause) return;
    this.probeCount++;
    this.lastProbeAt = now;
  }

  /** The next probe need not wait. */
  skipGap(): void {
    this.lastProbeAt = -Infinity;
  }

  /** A failure says nothing about the service if a later call has succeeded, or if the message itself is the likely cause. */
  private suggestsOutage({ releasedAt, attempts }: Job, { failure }: Retry): boolean {
    if (releasedAt < this.lastSuccess) return false;
    // A login is refused for the message alone only if other messages have succeeded since its first failure.
    if (failure === 'unauthorized') return attempts <= this.failures || this.lastSuccess === -Infinity;
    return failure !== 'error' || attempts === 0;
  }
}
