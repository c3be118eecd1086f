/** Calls a second that a key is always allowed between its pauses. With fewer, it would be slow to find a higher quota. */
const MIN_RATE = 1;
/** The share of its rate that a key keeps at a refusal. With more, simulated quotas refused more calls and accepted no more. */
const DECREASE = 0.8;
/** The rate doubles this long after a pause. It is 16 times as high after twice this time, and 512 times after three times. */
const DOUBLING_MS = 2500;
/** This long after a pause, the rate is no limit any more. */
const FORGET_AFTER_MS = 15_000;

/**
 * Learns how many calls a second a service accepts for one key. Times are milliseconds, and are passed in.
 *
 * A single refusal sets no limit. The calls that were accepted between the first two refusals give the first rate. From
 * then on the rate rises faster and faster, and each refusal lowers it.
 */
export class QuotaEstimate {
  private rateAtResume = Infinity;
  private accepted = 0;
  private refusedAt = -Infinity;
  private resumedAt = -Infinity;

  /** Calls a second. */
  rate(now: number): number {
    if (this.isForgotten(now)) return Infinity;
    return this.rateAtResume * 2 ** ((Math.max(0, now - this.resumedAt) / DOUBLING_MS) ** 2);
  }

  isForgotten(now: number): boolean {
    return now - this.resumedAt > FORGET_AFTER_MS;
  }

  succeeded(): void {
    this.accepted++;
  }

  refused(now: number, pausedUntil: number): void {
    const seconds = Math.max(1, now - this.refusedAt) / 1000;
    const rate = this.rate(now);
    const lowered = rate < Infinity ? DECREASE * rate : this.accepted / seconds;
    this.rateAtResume = this.isForgotten(now) ? Infinity : Math.max(MIN_RATE, lowered);
    this.accepted = 0;
    this.refusedAt = now;
    this.resumedAt = pausedUntil;
  }
}
