import type { CallInterval } from './interval';

/** Crowded refusals in a row that convince. Under a rate quota about one in six is so by chance. */
const NEEDED = { first: 3, most: 8 };
/** The calls in flight beyond the usual number that make a refusal half crowded. A standard deviation makes it whole. */
const LEAST_EXCESS = 0.7;

/**
 * Tells a limit on the calls in flight from a quota of calls a second. The first refuses only when more calls than usual
 * are in flight; the second does not care.
 */
export class LimitKind {
  private needed = NEEDED.first;
  private crowded = 0;
  /** The fewest calls in flight at any of those refusals. */
  private fewest = Infinity;
  /** Refusals less than one latency apart meet the same calls in flight, and count as one. */
  private sinceCounted = Infinity;

  /** The limit on the calls in flight that the refusals so far point to, if they do. */
  concurrencyLimit(
    { seconds, refused, refusedConcurrency = 0 }: CallInterval,
    usual: Pick<CallInterval, 'concurrency' | 'latency' | 'deviation'>,
  ): number | undefined {
    this.sinceCounted += seconds;
    if (!refused || !usual.latency) return undefined;
    const excess = refusedConcurrency - usual.concurrency;
    this.fewest = Math.min(this.fewest, refusedConcurrency);
    if (this.fewest < Math.max(2, usual.concurrency + LEAST_EXCESS)) this.forget();
    else if (this.sinceCounted >= usual.latency) {
      // Of evenly paced calls, the number in flight has a variance of about 0.56 × its mean × deviation / latency.
      const spread = Math.sqrt((0.56 * usual.concurrency * usual.deviation) / usual.latency);
      this.crowded += excess >= spread ? 1 : 0.5;
      this.sinceCounted = 0;
    }
    return this.crowded >= this.needed ? this.fewest - 1 : undefined;
  }

  /** The limit on the calls in flight has stopped explaining the refusals. If it never did, more evidence is asked. */
  doubt(hadHeld: boolean): void {
    this.forget();
    this.needed = hadHeld ? NEEDED.first : Math.min(NEEDED.most, this.needed + 1);
  }

  private forget(): void {
    this.crowded = 0;
    this.fewest = Infinity;
  }
}
