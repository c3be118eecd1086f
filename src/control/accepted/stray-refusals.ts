import { clamp } from '../../values';
import type { CallInterval } from './interval';

/** Refusals in a batch, at the least. */
const BATCH_REFUSALS = 4;
/** The share of refusals that is always put down to chance, and the largest that ever is. */
const SHARE = { least: 0.008, starting: 0.2, most: 0.35 };
/** Strays are allowed this many times their share. */
const TOLERANCE = 1.3;
/** Refusals are strays if their share outlasts a fall of the rate to this much, over so many batches. */
const SLOWED_TO = 0.75;
const BATCHES = 3;
/** The shares of two batches are alike within this factor, which is as well as so few refusals tell them. */
const ALIKE = 3;
/** The refusals beyond chance that show a limit: the calls of this many seconds, and no more than the most. */
const ALARM = { seconds: 0.025, starting: 2, most: 6 };

/**
 * Some services refuse a share of their calls at any rate, and a search that yielded to each would slow to a halt. That
 * share is learned when slowing down does not lower it. A cumulative sum tells a limit from chance.
 */
export class StrayRefusals {
  private share = 0;
  private excess = 0;
  private batch = { seconds: 0, calls: 0, refused: 0 };
  /** The present run of batches with like shares: the rate that it began at, and its sums. */
  private run: { rate: number; batches: number; calls: number; refused: number } | undefined;

  /** The interval, with the refusals that are strays counted as failures. */
  filter(interval: CallInterval, rate: number, starting: boolean): CallInterval {
    const { accepted, refused, failed } = interval;
    const expected = TOLERANCE * Math.max(starting ? SHARE.starting : SHARE.least, this.share) * (accepted + refused);
    const alarm = this.share ? ALARM.most : clamp(ALARM.seconds * rate, starting ? ALARM.starting : 0.5, ALARM.most);
    this.excess = Math.max(0, this.excess + refused - expected);
    const beyond = this.excess < alarm ? 0 : Math.max(this.excess, this.share ? 0 : refused);
    if (beyond) this.excess = 0;
    return { ...interval, refused: beyond, failed: failed + Math.max(0, refused - beyond) };
  }

  /** Takes an interval at a rate that was thought safe. */
  learn({ seconds, accepted, refused }: CallInterval): void {
    const { batch } = this;
    batch.seconds += seconds;
    batch.calls += accepted + refused;
    batch.refused += refused;
    const expected = Math.max(SHARE.least, this.share) * batch.calls;
    if (batch.refused >= BATCH_REFUSALS && batch.seconds >= 1) this.compare(batch);
    else if (expected > 4 * BATCH_REFUSALS && batch.refused < BATCH_REFUSALS) [this.share, this.run] = [0, undefined];
    else return;
    this.batch = { seconds: 0, calls: 0, refused: 0 };
  }

  private compare({ seconds, calls, refused }: typeof this.batch): void {
    const [rate, share] = [calls / seconds, refused / calls];
    if (share > SHARE.most) return void (this.run = undefined);
    let { run } = this;
    const ratio = run ? share / (run.refused / run.calls) : 0;
    if (!run || ratio < 1 / ALIKE || ratio > ALIKE) run = { rate, batches: 0, calls: 0, refused: 0 };
    this.run = run;
    run.rate = Math.max(run.rate, rate);
    run.batches++;
    run.calls += calls;
    run.refused += refused;
    if (run.batches >= BATCHES && rate < SLOWED_TO * run.rate && run.refused > SHARE.least * run.calls)
      this.share = run.refused / run.calls;
  }
}
