import { roundSeconds, type CallInterval } from './interval';
import { Limit } from './limit';
import type { EndedLockout } from './lockout';

/** In calls a second. Almost every service accepts the first rate. The minimum is five calls a minute. */
const RATE = { first: 5, min: 0.08 };
/** The share of a measured quota that is used between probes. The rest absorbs jitter. */
const MARGIN = 0.985;
/** A measurement covers at least `calls` calls and this share of a window. The share allows for the timing of samples. */
const MEASURE = { windowShare: 0.9, calls: 4 };
/** A guess is this share of the recent rate, which is a running mean over this share of a window. Found by simulation. */
const GUESS = { share: 0.97, windowShare: 1 };
/**
 * A burst allowance lets a probe exceed the quota, but the probe's mean stays at the quota. So a guess may raise the rate
 * only by `gain`, unless the mean has exceeded the old rate by `proof`. The factors were found by simulation.
 */
const GUESS_LIMIT = { gain: 1.06, proof: 1.03, retry: 1.5 };
/** Under a long window a probe is slow, so that it ends in a short lockout. */
const ROUNDS_PER_WINDOW = 3;
/** A long window is gone when the recent rate passes the safe one, or a lockout passes the window, by this factor. */
const WINDOW_GONE_FACTOR = 1.5;

/**
 * Finds a quota of calls a second.
 *
 * At a refusal, the quota is used up. So the quota is the number of calls admitted between two refusals, divided by the
 * time between them. This is exact for a token bucket, and nearly exact for a window. After a probe, that mean can be far
 * below the quota, so the rate near the probe's end is tried first. If that rate is too high, the next refusals correct
 * it.
 */
export class RateSearch {
  private readonly limit = new Limit(RATE.first);
  private window = 1;
  private recentRate = RATE.first;
  /** The safe rate before the last probe. The first measurement after a probe is often too low, so this is its lower bound. */
  private beforeProbe = 0;
  /** The calls since the quota was last used up. It is absent if something else has limited the calls since then. */
  private cycle: { seconds: number; admitted: number; admittedAtRefusal: number } | undefined;

  get rate(): number {
    return this.limit.value;
  }

  /** The rate between probes, and the seconds that the service counts over, as far as its lockouts have shown. */
  get quota(): { value: number; window: number } | undefined {
    const { safe } = this.limit;
    return safe === undefined ? undefined : { value: safe, window: this.window };
  }

  get isHolding(): boolean {
    return this.limit.isHolding;
  }

  /**
   * Starts from an earlier run's quota. The rate is at least one call per window, because a lower rate takes too long to
   * check.
   */
  resume(rate: number, window = 1): void {
    this.window = window;
    this.settleAt(Math.max(rate, 1 / window), 0);
  }

  /** Takes every interval, before `advance` or `cut`. */
  count({ seconds, released, refused, starved, down }: CallInterval, latency: number): void {
    if (starved || down) this.cycle = undefined;
    if (this.cycle) {
      this.cycle.seconds += seconds;
      this.cycle.admitted += released - refused;
    }
    // At a few calls a second, the rate allowed is more exact than a count of whole calls.
    const rate = Math.min(this.rate, (released + 1) / seconds);
    const weight = Math.min(1, seconds / (GUESS.windowShare * Math.max(this.window, latency)));
    this.recentRate += weight * (rate - this.recentRate);
  }

  advance(interval: CallInterval, latency: number): void {
    const round = Math.max(roundSeconds(latency), this.window / ROUNDS_PER_WINDOW);
    this.limit.advance(interval, interval.released / interval.seconds, round);
    if (this.recentRate > WINDOW_GONE_FACTOR * (this.limit.safe ?? 0)) this.window = 1;
  }

  /** `background` is the share of calls that the service refuses at any rate. */
  cut(refused: number, background: number): void {
    const { limit, cycle, rate, window } = this;
    const measured = cycle ? Math.min(rate, (MARGIN * cycle.admitted) / cycle.seconds / (1 - background)) : 0;
    if (!limit.isHolding) return this.endProbe(measured, refused);
    if (!cycle) return this.settleAt(rate, refused);

    // A time in which every call is refused measures nothing.
    const hasAdmitted = cycle.admitted > cycle.admittedAtRefusal && cycle.admitted >= MEASURE.calls;
    cycle.admittedAtRefusal = cycle.admitted;
    if (hasAdmitted && cycle.seconds >= MEASURE.windowShare * window)
      this.settleAt(Math.max(measured, this.beforeProbe), refused);
    else limit.cut(rate, refused, window);
  }

  /** A lockout that repeats shows a window. A lockout that no window explains was an outage, and says nothing about the quota. */
  reopen({ seconds, window }: EndedLockout): void {
    if (window) {
      // Slow probes also end in lockouts that repeat, several windows apart.
      this.window = this.window > 1 ? Math.min(this.window, window.seconds) : window.seconds;
      this.settleAt((MARGIN * window.calls) / window.seconds, 0);
    } else if (seconds > WINDOW_GONE_FACTOR * this.window) this.probeNow();
  }

  /** The last cuts may have had another cause than a quota. */
  probeNow(): void {
    this.window = 1;
    this.cycle = undefined;
    this.limit.probeNow();
  }

  private endProbe(measured: number, refused: number): void {
    const { safe = 0 } = this.limit;
    const hasRisen = !this.cycle || measured > GUESS_LIMIT.proof * safe;
    const guess = GUESS.share * this.recentRate;
    const max = hasRisen ? this.rate : GUESS_LIMIT.gain * safe;
    // If the guess was far above the allowed rate, the next probe starts soon, before a burst allowance can fill again.
    this.settleAt(Math.max(safe, measured, Math.min(guess, max)), guess > GUESS_LIMIT.retry * max ? 0 : refused);
    if (this.rate > safe) this.beforeProbe = safe;
  }

  private settleAt(rate: number, refused: number): void {
    this.limit.cut(Math.max(RATE.min, rate), refused, this.window);
    this.recentRate = this.rate;
    this.beforeProbe = 0;
    this.cycle = { seconds: 0, admitted: 0, admittedAtRefusal: 0 };
  }
}
