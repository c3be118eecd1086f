import { backoffSeconds } from '../runtime/backoff';
import { usesAttempt, type Retry } from './decision';
import type { Job } from './job';

/** Failures in a row that open the breaker. A service that fails 30 % at random shows as many once in 400 calls. */
const FAILURES_TO_OPEN = 5;
/** A quota can answer hundreds of calls in a row with 503. Only a run of them that lasts this long is an outage. */
const UNAVAILABLE_MS = 500;
/** The first probe is quick, so that a false alarm costs little. The longest gap is how late a recovery may be seen. */
const PROBE_GAPS = { first: 0.25, longest: 4 };
/** Probes that use attempts are half as frequent, so that an hour of them parks nothing in a queue of 50 messages. */
const COSTLY_PROBE_GAPS = { ...PROBE_GAPS, longest: 8 };

/** A circuit breaker: a service that only fails gets only probes, until one succeeds. Times are milliseconds. */
export class Breaker {
  private cause: Retry | undefined;
  private probeCount = 0;
  private nextProbeAt = 0;
  private failures = 0;
  private failingSince = 0;
  private lastFailureAt = 0;
  /** The release of the latest call that has succeeded. */
  private lastSuccess = -Infinity;

  /** The last failure, while the breaker is open. */
  get outage(): Retry | undefined {
    return this.cause;
  }

  /** How many probes have been planned in this outage. */
  get probes(): number {
    return this.probeCount;
  }

  succeeded({ releasedAt }: Job): void {
    this.cause = undefined;
    this.failures = this.probeCount = 0;
    this.lastSuccess = Math.max(this.lastSuccess, releasedAt);
  }

  failed({ releasedAt, attempts }: Job, retry: Retry, now: number): void {
    const { failure } = retry;
    // A later call has already succeeded, or this message is known to fail: neither says that the service is down.
    const isNews = releasedAt >= this.lastSuccess && !(failure === 'error' && attempts > 0);
    if (!failure || failure === 'throttled' || !isNews) return;

    if (this.failures++ === 0) this.failingSince = now;
    this.lastFailureAt = now;
    const isLongEnough = failure !== 'unavailable' || now - this.failingSince >= UNAVAILABLE_MS;
    if (!this.cause && (this.failures < FAILURES_TO_OPEN || !isLongEnough)) return;
    if (!this.cause) this.planProbe(now);
    this.cause = retry;
  }

  /** Whether a call has failed since this time, and none has succeeded after it. */
  failedSince(time: number): boolean {
    return this.failures > 0 && this.lastFailureAt >= time;
  }

  /** How long the next call must wait. */
  wait(now: number): number {
    return this.cause ? this.nextProbeAt - now : 0;
  }

  released(now: number): void {
    if (this.cause) this.planProbe(now);
  }

  private planProbe(now: number): void {
    const gaps = this.cause && usesAttempt(this.cause) ? COSTLY_PROBE_GAPS : PROBE_GAPS;
    this.nextProbeAt = now + 1000 * backoffSeconds(++this.probeCount, gaps);
  }
}
