import type { CallInterval } from './interval';

/** Below the lower share strays do no harm, and above the upper one the refusals are taken for an overload. */
const SHARE = { min: 0.005, max: 0.35 };
/** The share that is assumed over the first calls. Strays would otherwise end the first probe at a very low rate. */
const START = { share: 0.15, calls: 300 };
/** Refusals show a limit when they pass this many times the strays, by this many standard deviations of one second. */
const ALARM = { tolerance: 1.3, deviations: 1.75 };
/** Strays are suspected after this many batches, of this many refusals each, over which the rate fell to this share. */
const SUSPECT = { batches: 4, refusals: 4, slowedTo: 0.85 };
/** A trial runs at this share of the rate, until it has this many refusals or seconds. */
const TRIAL = { pace: 0.7, refusals: 10, seconds: 10 };
/** A trial has failed when its share differs from the suspected one by this factor. */
const MAX_TRIAL_FACTOR = 3;
/** Refusals until the trial is repeated. A falling quota can spoil the first. Later ones cost about 1 % of the calls. */
const RETRIAL = { first: 20, later: 400 };

/**
 * Some services refuse a share of their calls at any rate, and a search that yielded to each would slow to a halt. That
 * share is suspected when refusals go on while the rate falls, and is measured in a trial at a lower rate. A cumulative
 * sum then tells a limit from chance.
 */
export class StrayRefusals {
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

  get isOnTrial(): boolean {
    return this.suspected !== undefined;
  }

  /** What the rate is to be multiplied by. */
  get pace(): number {
    return this.isOnTrial ? TRIAL.pace : 1;
  }

  /** Whether the refusals, up to those of this interval, are more than strays explain. */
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
