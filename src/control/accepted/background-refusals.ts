import type { CallInterval } from './interval';

/** A smaller share of background refusals does no harm. A larger share is treated as an overload. */
const SHARE = { min: 0.005, max: 0.35 };
/** The share that is assumed during the first calls. Otherwise background refusals would end the first probe at a low rate. */
const START = { share: 0.15, calls: 300 };
/** Refusals show a limit when they exceed `tolerance` times the background by this many standard deviations of one second. */
const ALARM = { tolerance: 1.3, deviations: 1.75 };
/** Background refusals are suspected if the rate fell to `slowedTo` over this many batches with this many refusals each. */
const SUSPECT = { batches: 4, refusals: 4, slowedTo: 0.85 };
/** A trial runs at this share of the rate, until it has this many refusals or seconds. */
const TRIAL = { pace: 0.7, refusals: 10, seconds: 10 };
/** A trial has failed when its share differs from the suspected one by this factor. */
const MAX_TRIAL_FACTOR = 3;
/**
 * How many refusals pass before the trial is repeated. A falling quota can spoil the first trial. Later trials cost about
 * 1 %.
 */
const RETRIAL = { first: 20, later: 400 };

/**
 * Some services refuse a share of their calls at any rate. If each such refusal lowered the rate, the calls would stop.
 * These background refusals are suspected when refusals continue while the rate falls. Their share is measured in a trial
 * at a lower rate. After that, a cumulative sum (CUSUM) separates a real limit from the background.
 */
export class BackgroundRefusals {
  private measured = 0;
  private excess = 0;
  private startCalls = START.calls;
  private batch = emptyBatch();
  /** The rate at each of the last batches, for as long as it has been falling. */
  private rates: number[] = [];
  /** Present during a trial. */
  private suspected: number | undefined;
  private untilTrial = 0;

  get share(): number {
    return this.measured;
  }

  get isTesting(): boolean {
    return this.suspected !== undefined;
  }

  /** What the rate is to be multiplied by. */
  get pace(): number {
    return this.isTesting ? TRIAL.pace : 1;
  }

  /** Whether there have been more refusals, including this interval's, than the background explains. */
  areExceeded({ accepted, refused }: CallInterval, rate: number): boolean {
    const share = this.startCalls > 0 ? START.share : this.measured;
    this.startCalls -= accepted;
    this.excess = Math.max(0, this.excess + refused - ALARM.tolerance * share * (accepted + refused));
    if (!refused || this.excess <= ALARM.deviations * Math.sqrt(share * rate)) return false;
    this.excess = this.startCalls = 0;
    return true;
  }

  /** Takes an interval of a trial, or one at a `rate` that was thought safe. */
  learn({ seconds, accepted, refused }: CallInterval, rate: number): void {
    const { batch, suspected } = this;
    batch.seconds += seconds;
    batch.calls += accepted + refused;
    batch.refused += refused;
    if (suspected !== undefined) this.continueTrial(suspected);
    else if (batch.seconds >= 1 && batch.refused >= SUSPECT.refusals) this.endBatch(rate);
  }

  private endBatch(rate: number): void {
    const { calls, refused } = this.batch;
    const share = refused / calls;
    this.batch = emptyBatch();
    if (share < SHARE.min || rate >= (this.rates.at(-1) ?? 0)) this.rates = [];
    this.rates = share > SHARE.max ? [] : [...this.rates, rate];
    this.untilTrial -= refused;

    if (this.rates.length >= SUSPECT.batches && rate < SUSPECT.slowedTo * this.rates[0]) this.suspected = share;
    else if (this.measured && this.untilTrial <= 0) this.suspected = this.measured;
  }

  private continueTrial(suspected: number): void {
    const { seconds, calls, refused } = this.batch;
    const expected = suspected * calls;
    const hasTooFew = expected > MAX_TRIAL_FACTOR * (refused + 1);
    if (!hasTooFew && refused < TRIAL.refusals && seconds < TRIAL.seconds) return;
    const isProved = !hasTooFew && refused < Math.min(MAX_TRIAL_FACTOR * expected, SHARE.max * calls);
    this.untilTrial = this.measured ? RETRIAL.later : RETRIAL.first;
    this.measured = isProved ? refused / calls : 0;
    this.suspected = undefined;
    this.batch = emptyBatch();
    this.rates = [];
  }
}

function emptyBatch(): Record<'seconds' | 'calls' | 'refused', number> {
  return { seconds: 0, calls: 0, refused: 0 };
}
