/**
 * The store's time, in microseconds, which is also the position of a new record. It runs on the monotonic clock. It
 * begins at the time of day, or where the last run ended if that is later, so a wrong clock never holds up a record.
 */
export class StoreClock {
  private offset = 1000 * (Date.now() - performance.now());
  private last = 0;
  private resumedFrom: number | undefined;

  /** Records up to this position are from before this process. */
  get lastRunEnd(): number {
    return this.resumedFrom ?? 0;
  }

  /** Each reading is even, and later than the one before. */
  now(): number {
    this.last = Math.max(this.last + 2, 2 * Math.floor(this.offset / 2 + 500 * performance.now()));
    return this.last;
  }

  /** It is odd, so that no later reading of `now` can be the same. */
  after(seconds: number): number {
    return this.now() + 2 * Math.round(500_000 * seconds) + 1;
  }

  millisecondsUntil(time: number): number {
    return (time - this.now()) / 1000;
  }

  advanceTo(time: number): void {
    this.resumedFrom ??= time;
    this.offset += Math.max(0, time - this.now());
    this.last = Math.max(this.last, time);
  }
}
