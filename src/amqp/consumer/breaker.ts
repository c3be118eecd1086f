import { backoffSeconds } from '../../runtime/backoff';

/** Failures in a row that mean an outage. A service that fails 30 % at random shows as many once in 400 calls. */
const FAILURES = 5;
/** A quota can answer hundreds of calls in a row with 503. Only a run of them that lasts this long is an outage. */
const UNAVAILABLE_MS = 500;
/** The first probe is quick, so that a false alarm costs little; the longest gap is how late a recovery may be seen. */
const PROBES = { first: 0.25, longest: 8 };

/** A circuit breaker: a service that only fails gets only probes, until one succeeds. Times are milliseconds. */
export class Breaker {
  /** While the breaker is open, the last failure. */
  outage: string | undefined;
  /** The gaps between probes that have begun in this outage. */
  probes = 0;
  private failures = 0;
  private refusals = 0;
  private refusedSince = 0;
  private nextProbe = 0;

  succeeded(): void {
    this.outage = undefined;
    this.failures = this.refusals = this.probes = 0;
  }

  failed(reason: string, now: number): void {
    if (++this.failures >= FAILURES || this.outage) this.trip(reason, now);
  }

  /** The service has answered 503. */
  unavailable(reason: string, now: number): void {
    if (this.refusals++ === 0) this.refusedSince = now;
    if (this.refusals >= FAILURES && now - this.refusedSince >= UNAVAILABLE_MS) this.trip(reason, now);
  }

  /** How long the next call must wait. */
  wait(now: number): number {
    return this.outage ? this.nextProbe - now : 0;
  }

  /** A call has gone out while the breaker is open. */
  probed(now: number): void {
    this.nextProbe = now + 1000 * backoffSeconds(++this.probes, PROBES);
  }

  /** Opens the breaker, if it is not open. */
  trip(reason: string, now: number): void {
    if (!this.outage) this.probed(now);
    this.outage = reason;
  }
}
