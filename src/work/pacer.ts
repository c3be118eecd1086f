/** How far releases may fall behind through a late timer or a busy event loop, and still be made up. */
const CATCH_UP_MS = 200;
/** A longer wait for a message or a free slot is an idle queue or a stalled flow, and is never made up. */
const SHORT_WAIT_MS = 50;
/** At the hard limit little time is made up, because the guard would repeat each burst of releases every second. */
const AT_LIMIT_MS = 20;

/**
 * Spaces releases evenly. Each is due 1 / rate after the last one was due, not after it happened, so the jitter of
 * timers does not add up. Times are milliseconds, and are passed in.
 *
 * Making up for lost time can put more than `rate` releases into one second. A hard `limit` therefore has a guard as
 * well: release i waits until release i − n, with n = ⌊limit⌋, is n / limit seconds old.
 */
export class Pacer {
  private rate: number;
  private due = -Infinity;
  /** While paused, the share of a gap that is still to wait. */
  private remainder = 0;
  private heldSince: number | undefined;
  /** A ring of the last n release times. It grows with the first n releases. */
  private readonly recent: number[] = [];
  private readonly burst: number;
  private oldest = 0;

  constructor(private readonly limit = Infinity) {
    this.rate = limit;
    this.burst = Math.max(1, Math.floor(limit));
  }

  /** Releases per second. */
  get currentRate(): number {
    return this.rate;
  }

  private get paused(): boolean {
    return this.rate === 0;
  }

  /** The part of a gap that has already passed counts at the new rate too, so frequent changes gain and lose nothing. */
  setRate(wanted: number, now: number): void {
    const rate = Math.min(wanted, this.limit);
    if (rate === this.rate) return;
    if (!this.paused) this.remainder = this.due > now ? ((this.due - now) * this.rate) / 1000 : 0;
    this.rate = rate;
    this.due = this.paused ? Infinity : now + (1000 * this.remainder) / rate;
  }

  /** How long the next release must wait. It may go if that is 0 or less. */
  wait(now: number): number {
    if (this.rate === Infinity) return 0;
    this.due = Math.max(this.due, now - this.allowedLag(now));
    this.heldSince = undefined;
    const { recent, burst } = this;
    const guard = recent.length === burst ? recent[this.oldest] + (1000 * burst) / this.limit : -Infinity;
    return Math.max(this.due, guard) - now;
  }

  released(now: number): void {
    if (this.rate === Infinity) return;
    this.due += 1000 / this.rate;
    if (this.limit === Infinity) return;
    this.recent[this.oldest] = now;
    this.oldest = (this.oldest + 1) % this.burst;
  }

  /** Whether no earlier release holds back a later one. */
  isIdle(now: number): boolean {
    return now - (this.recent.at(this.oldest - 1) ?? -Infinity) >= Math.max(1000, 1000 / this.limit);
  }

  /** There is no message to release, or no room for one. */
  hold(now: number): void {
    this.heldSince ??= now;
  }

  /** Gives up the releases that are overdue. */
  dropOverdue(now: number): void {
    this.due = Math.max(this.due, now);
  }

  private allowedLag(now: number): number {
    const maxLag = this.rate === this.limit ? AT_LIMIT_MS : CATCH_UP_MS;
    if (this.heldSince === undefined) return this.due === -Infinity ? 0 : maxLag;
    if (now - Math.max(this.heldSince, this.due) > SHORT_WAIT_MS) return 0;
    return Math.min(maxLag, Math.max(SHORT_WAIT_MS, this.heldSince - this.due));
  }
}
