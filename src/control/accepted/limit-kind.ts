import type { CallInterval } from './interval';

/** Crowded refusals in a row that convince. Under a rate quota about one in six is so by chance. */
const NEEDED = { first: 3, most: 8 };
/** The calls in flight beyond the usual number that make a refusal crowded, at the least. */
const LEAST_EXCESS = 0.7;

/**
 * Tells a limit on the calls in flight from a quota of calls a second. The first refuses only when more calls than usual
 * are in flight; the second does not care.
 */
export class LimitKind {
  private needed = NEEDED.first;
  private crowded = 0;
  /** Refusals less than one latency apart meet the same calls in flight, and count as one. */
  private sinceCounted = Infinity;

  /** Whether the refusals so far point to a limit on the calls in flight. */
  isConcurrency(
    { seconds, refused, refusedConcurrency = 0 }: CallInterval,
    usual: Pick<CallInterval, 'concurrency' | 'latency' | 'deviation'>,
  ): boolean {
    this.sinceCounted += seconds;
    if (!refused || !usual.latency) return false;
    // Of evenly paced calls, the number in flight has a variance of about 0.56 × its mean × deviation / latency.
    const spread = Math.sqrt((0.56 * usual.concurrency * usual.deviation) / usual.latency);
    if (refusedConcurrency < usual.concurrency + Math.max(LEAST_EXCESS, spread)) this.crowded = 0;
    else if (this.sinceCounted >= usual.latency) [this.crowded, this.sinceCounted] = [this.crowded + 1, 0];
    return this.crowded >= this.needed;
  }

  /** The limit on the calls in flight has stopped explaining the refusals. If it never did, more evidence is asked. */
  doubt(hadHeld: boolean): void {
    this.crowded = 0;
    this.needed = hadHeld ? NEEDED.first : Math.min(NEEDED.most, this.needed + 1);
  }
}
