import { admittedRate, CallLog, KEPT_SECONDS, type CallTally } from './call-log';
import { roundSeconds, type CallInterval } from './interval';
import { ProbeSchedule } from './probe-schedule';

/** Calls a second at the start, and at the least. */
const FIRST_RATE = 5;
const LOWEST_RATE = 0.02;
/** The share of a measured quota that is used between probes. The rest absorbs jitter. */
const MARGIN = 0.985;
/** The windows that services count over, in seconds, and the share of one that a measure must cover. */
const USUAL_WINDOWS = [1, 2, 3, 5, 10, 15, 20, 30, 60, KEPT_SECONDS];
const COVERED = 0.9;
/** Calls over which a quota is measured at least. */
const FEWEST_CALLS = 4;
/** A guess is this share of a probe's last rate, and is worth its risk only if it beats the measure by this factor. */
const GUESS = { share: 0.96, worth: 1.05 };
/** Where nothing points to a new quota, a guess is at most this many times the measure, so a wrong one costs little. */
const CAUTIOUS_GUESS = 1.15;
/** Seconds. A window of one second can seem to lock out for longer than that, since probes see its end late. */
const LONG_LOCKOUT = 1.6;
/** A safe rate that moves by more than this factor is a new quota, and is checked again soon. */
const MOVED = 1.2;
/** The refusals that are charged for finding one, which 30 accepted calls pay for. */
const NEW_QUOTA_CHARGE = 0.3;

/**
 * Finds a quota of calls a second, and follows it.
 *
 * At a refusal the quota is spent, so the calls admitted from one refusal to a later one, over the time between them,
 * are the quota: exactly for a token bucket, and at most for a window. The rate stays just below that, and now and then
 * climbs until the next refusal.
 *
 * After a long climb that mean lies far below the quota, and the rate at its end is the better guess. A burst allowance
 * or a long window lets the end overshoot, so each guess that fails makes the next one look further back.
 */
export class RateSearch {
  rate: number;
  /** The rate between probes, once a refusal has shown one. */
  safeRate: number | undefined;
  private readonly probes = new ProbeSchedule();
  private readonly log = new CallLog();
  /** When the quota was last seen spent. Absent before that, and after the queue has run dry. */
  private spentAt: CallTally | undefined;
  /** The mark before, if a refusal set the last. Should that refusal begin a lockout, its window began after this. */
  private spentBefore: CallTally | undefined;
  /** The seconds that the service counts over, as far as its lockouts have shown. */
  private window = 1;
  /** The seconds that a guess looks back, and whether the safe rate is one. */
  private lookBack = 1;
  private guessed = false;
  /** When the last long lockout ended, on the log's clock. */
  private reopenedAt = -Infinity;
  private round = { seconds: 0, finished: 0 };
  /** The safe rate from which the last probe began, the rate at which it ended, and the refusals since. */
  private lastProbe = { from: 0, peak: 0, refused: 0, bold: false, endedAt: 0 };

  constructor(safeRate?: number) {
    this.rate = safeRate ?? FIRST_RATE;
    this.safeRate = safeRate;
    if (safeRate) this.probes.holdAfter(0);
  }

  get probing(): boolean {
    return this.probes.probing;
  }

  observe(interval: CallInterval, latency: number): void {
    this.count(interval);
    if (interval.refused) return this.probing ? this.endProbe(interval.refused) : this.measure();
    if (interval.starved) this.spentAt = this.spentBefore = undefined;
    if (this.probing) this.climb(interval, latency);
    else this.probes.advance(interval.seconds, interval.accepted);
  }

  /** Takes note of an interval, also of one in which something else set the pace. */
  count({ seconds, released, refused }: CallInterval): void {
    this.lastProbe.refused += refused;
    this.log.add({ seconds, admitted: released - refused, allowed: this.rate * seconds });
  }

  /** A lockout of so many seconds has ended, so a window has just begun. */
  reopen(seconds: number): void {
    const { log, spentBefore, spentAt } = this;
    const mark = spentBefore ?? spentAt;
    const cycle = mark ? log.since(mark) : log.last(KEPT_SECONDS);
    if (seconds > LONG_LOCKOUT && this.isOutage(seconds)) this.settleAt(this.rate);
    else if (seconds > LONG_LOCKOUT) this.fitWindow(seconds, cycle);
    else if (spentBefore) this.spentAt = log.now;
    else if (this.tells(cycle)) this.lowerTo(cycle);
    this.spentBefore = undefined;
  }

  /** A lockout that no known window and no bold probe explains is an outage, until it soon happens again. */
  private isOutage(seconds: number): boolean {
    const { log, lastProbe } = this;
    const began = log.now.seconds - seconds;
    const provoked = lastProbe.bold && began - lastProbe.endedAt < LONG_LOCKOUT;
    const repeated = began - this.reopenedAt < KEPT_SECONDS / 2;
    this.reopenedAt = log.now.seconds;
    return seconds > this.window && !provoked && !repeated;
  }

  /** The window that has just ended held a whole quota, so of the usual ones it is the shortest with the highest mean. */
  private fitWindow(lockoutSeconds: number, cycle: CallTally): void {
    const lengths = USUAL_WINDOWS.filter((seconds) => seconds > lockoutSeconds / MOVED && seconds < cycle.seconds);
    const candidates = [...lengths.map((seconds) => this.log.last(seconds)), cycle];
    const highest = Math.max(...candidates.map(admittedRate));
    const window = candidates.find((tally) => GUESS.worth * admittedRate(tally) >= highest) ?? cycle;
    this.window = Math.min(window.seconds, KEPT_SECONDS);
    this.settleAt(MARGIN * admittedRate(window));
  }

  private tells({ seconds, admitted }: CallTally): boolean {
    return seconds >= COVERED * this.window && admitted >= FEWEST_CALLS;
  }

  private climb({ seconds, accepted, failed }: CallInterval, latency: number): void {
    const { round } = this;
    round.seconds += seconds;
    round.finished += accepted + failed;
    if (round.seconds < Math.max(roundSeconds(latency), this.window / 5) || round.finished < 2) return;
    this.round = { seconds: 0, finished: 0 };
    // A rate that is not used proves nothing, so the limit stays within twice what gets done.
    const proven = (2 * round.finished) / round.seconds;
    if (proven > this.rate) this.rate = Math.min(proven, this.rate * this.probes.nextFactor());
    else if (this.safeRate) this.probes.slowDown();
  }

  private endProbe(refused: number): void {
    const { log, spentAt, safeRate: from = 0 } = this;
    const measured = Math.max(from, spentAt ? MARGIN * admittedRate(log.since(spentAt)) : 0);
    if (this.guessed) this.lookBack = Math.max(1, 0.7 * this.lookBack);
    // A probe that got much further than the last has found a new quota, of which the past says little.
    const risen = this.rate > MOVED ** 3 * this.lastProbe.peak;
    const lookBack = Math.max(risen ? 1 : this.lookBack, this.window);
    // At a few calls a second, the rate allowed is more exact than a count of whole calls.
    const { seconds, admitted, allowed } = log.last(COVERED * lookBack);
    const last = (GUESS.share * Math.min(allowed, admitted + 2)) / seconds;
    const guess = risen || this.window > LONG_LOCKOUT ? last : Math.min(last, CAUTIOUS_GUESS * measured);
    const worthIt = guess > GUESS.worth * measured;
    const bold = this.rate > MOVED * from;
    this.lastProbe = { from: risen ? 0 : from, peak: this.rate, refused, bold, endedAt: log.now.seconds };
    this.spentBefore = spentAt ?? log.oldest;
    // What looked like a long window may have been an outage, so it shrinks unless lockouts renew it.
    this.window = Math.max(1, 0.95 * this.window);
    this.settleAt(worthIt ? guess : measured);
    this.guessed = worthIt && !risen;
  }

  /** A refusal at a rate that was thought safe. */
  private measure(): void {
    const { log, spentAt } = this;
    if (!spentAt) this.spentAt = log.now;
    else if (!this.tells(log.since(spentAt))) this.hold();
    else {
      this.spentBefore = spentAt;
      this.lowerTo(log.since(spentAt));
    }
  }

  private lowerTo(cycle: CallTally): void {
    const rate = Math.min(this.rate, MARGIN * admittedRate(cycle));
    if (this.guessed && GUESS.worth * rate < this.rate) {
      this.lookBack = Math.min(KEPT_SECONDS, 3 * Math.max(this.lookBack, this.window));
    }
    this.settleAt(rate);
  }

  private settleAt(rate: number): void {
    this.rate = this.safeRate = Math.max(LOWEST_RATE, rate);
    this.guessed = false;
    this.spentAt = this.log.now;
    this.round = { seconds: 0, finished: 0 };
    this.hold();
  }

  /** Refusals that a change of the quota caused are not held against the probe, nor more than a tenth of a window's calls. */
  private hold(): void {
    const { rate, window, lastProbe } = this;
    const moved = rate > MOVED * lastProbe.from || rate < lastProbe.from / MOVED;
    this.probes.holdAfter(moved ? NEW_QUOTA_CHARGE : Math.min(lastProbe.refused, 2 + 0.1 * rate * window), window);
  }
}
