import { clamp } from '../../values';
import type { CallInterval } from './interval';

/** The share of refusals that is always put down to chance, that is during the first climb, and the most that ever is. */
const SHARE = { least: 0.008, starting: 0.2, most: 0.35 };
/** Strays are allowed this many times their share. */
const TOLERANCE = 1.3;
/** The refusals beyond chance that show a limit: the calls of this many seconds, within bounds. */
const ALARM = { seconds: 0.025, least: 0.5, starting: 2, most: 6 };
/** Strays are suspected when so many batches of so many refusals have shares within a factor, though the rate fell. */
const SUSPECT = { batches: 3, refusals: 4, factor: 3, slowedTo: 0.75 };
/** A trial runs at this share of the rate, until so many strays are expected. It is repeated after so many more. */
const TRIAL = { pace: 0.5, expected: 8, again: 400 };

interface Count {
  calls: number;
  refused: number;
}

/**
 * Some services refuse a share of their calls at any rate, and a search that yielded to each would slow to a halt. That
 * share is suspected when slowing down does not lower it, and proved by a trial at half the rate. A cumulative sum then
 * tells a limit from chance.
 */
export class StrayRefusals {
  share = 0;
  private excess = 0;
  private batch = { seconds: 0, calls: 0, refused: 0 };
  /** The present run of batches with like shares, and its highest rate. */
  private run: (Count & { rate: number; batches: number }) | undefined;
  private trial: (Count & { share: number }) | undefined;
  private expectedSinceTrial = 0;

  /** What the rate is to be multiplied by. */
  get pace(): number {
    return this.trial ? TRIAL.pace : 1;
  }

  /** The interval, with the refusals that are strays counted as failures. At a `rate` of 0 no lone refusal is let by. */
  filter(interval: CallInterval, rate: number, starting: boolean): CallInterval {
    const { accepted, refused, failed } = interval;
    const known = this.trial?.share ?? this.share;
    const share = Math.max(known, starting ? SHARE.starting : SHARE.least);
    const alarm = known ? ALARM.most : clamp(ALARM.seconds * rate, starting ? ALARM.starting : ALARM.least, ALARM.most);
    this.excess = Math.max(0, this.excess + refused - TOLERANCE * share * (accepted + refused));
    const beyond = this.excess < alarm ? 0 : Math.max(this.excess, known ? 0 : refused);
    if (beyond) this.excess = 0;

    const starved = interval.starved || this.trial !== undefined;
    return { ...interval, refused: beyond, failed: failed + Math.max(0, refused - beyond), starved };
  }

  /** Takes an interval of paced calls. Refusals that leave room for a probe are too few to matter. */
  learn({ seconds, accepted, refused }: CallInterval, probing: boolean): void {
    const count = { calls: accepted + refused, refused };
    if (this.trial) this.continueTrial(this.trial, count);
    else if (this.share) {
      this.expectedSinceTrial += this.share * count.calls;
      if (this.expectedSinceTrial > TRIAL.again) this.trial = { share: this.share, calls: 0, refused: 0 };
    } else if (probing) {
      this.run = undefined;
    } else {
      this.batch.seconds += seconds;
      add(this.batch, count);
      if (this.batch.refused >= SUSPECT.refusals && this.batch.seconds >= 1) this.closeBatch();
    }
  }

  private closeBatch(): void {
    const { batch } = this;
    this.batch = { seconds: 0, calls: 0, refused: 0 };
    if (shareOf(batch) > SHARE.most) return void (this.run = undefined);

    const rate = batch.calls / batch.seconds;
    const ratio = this.run ? shareOf(batch) / shareOf(this.run) : 0;
    if (ratio < 1 / SUSPECT.factor || ratio > SUSPECT.factor) this.run = undefined;
    const run = (this.run ??= { rate, batches: 0, calls: 0, refused: 0 });
    add(run, batch);
    run.rate = Math.max(run.rate, rate);
    const slowedInVain = ++run.batches >= SUSPECT.batches && rate < SUSPECT.slowedTo * run.rate;
    if (slowedInVain && shareOf(run) > SHARE.least) this.trial = { share: shareOf(run), calls: 0, refused: 0 };
  }

  private continueTrial(trial: Count & { share: number }, count: Count): void {
    add(trial, count);
    if (trial.share * trial.calls < TRIAL.expected) return;
    const found = shareOf(trial);
    const proved = found > 0.6 * trial.share && found < SUSPECT.factor * trial.share;
    this.share = proved ? Math.min(SHARE.most, (found + trial.share) / 2) : 0;
    this.trial = this.run = undefined;
    this.expectedSinceTrial = 0;
  }
}

function add(total: Count, { calls, refused }: Count): void {
  total.calls += calls;
  total.refused += refused;
}

function shareOf({ calls, refused }: Count): number {
  return refused / calls;
}
