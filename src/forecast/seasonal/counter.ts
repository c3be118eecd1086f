/** A meter that only rises, apart from resets and dropouts. Its readings are turned into a total that never falls. */
import type { Prediction } from '../prediction';
import { median, rangeOf } from '../statistics';
import { periodOf, toleranceOf } from './recurrence';

/** A counter rises this many times for each fall, which a switch or a noisy gauge does not. */
const MIN_RISES_PER_FALL = 4;
const MIN_RISES = 3;
/** A calculated meter sometimes falls by one digit. This is the largest such fall, as a share of its range. */
const MAX_SLIP = 0.05;
/** A fall to less than this share of the reading is a reset or a dropout. */
const RESET_SHARE = 0.5;
/** A meter that counts from zero and has stood at its low reading for more samples than this has been reset. */
const MAX_DROPOUT_SAMPLES = 3;
/** The time of the next reset is taken from this many, so that one which was seen late does not move it. */
const RESETS_KEPT = 5;

export class Counter {
  /** Whether the readings come from a counter. If they do not, the other members must not be used. */
  readonly fits: boolean;
  /** The samples from one reset to the next, if the resets keep a schedule. */
  readonly resetPeriod: number | undefined;
  private readonly maxSlip: number;
  private readonly firstTotal: number;
  /** The slot of the latest reading. */
  private slot = -1;
  /** The total is `carried` from before the last reset, plus the highest reading since. */
  private carried = 0;
  private reading = -Infinity;
  private resets: number[] = [];
  /** The reading before a fall. It is kept until the meter moves again, because the fall may be a dropout. */
  private lost: number | undefined;

  /** Turns the readings in `values` into totals, with NaN for gaps and dropouts. `calendar` is a day and a week in samples, if known. */
  constructor(values: Float64Array, calendar: number[]) {
    const { lowest, highest } = rangeOf(values);
    this.maxSlip = MAX_SLIP * (highest - lowest);
    let [rises, falls, previous, contradicted] = [0, 0, NaN, false];
    for (let t = 0; t < values.length && !contradicted; t++) {
      const value = values[t];
      if (Number.isNaN(value)) continue;
      if (value > previous) rises++;
      if (value < previous) falls++;
      previous = value;
      contradicted = this.contradicts(value);
      if (this.endsDropout(value)) values.fill(NaN, this.resets.at(-1), t);
      values[t] = this.count(value, t - this.slot);
    }
    this.slot = values.length - 1;
    this.fits = !contradicted && rises >= Math.max(MIN_RISES, MIN_RISES_PER_FALL * falls);
    this.firstTotal = rangeOf(values).lowest;
    if (this.fits) this.resetPeriod = periodOf(this.resets, calendar) ?? this.periodOfFirstReset(calendar[0]);
    if (this.droppedOut) values.fill(NaN, this.resets.at(-1));
  }

  /** The meter's reading. During a dropout, it is the reading from before the dropout. */
  get level(): number {
    return this.droppedOut ? this.lost! : this.reading;
  }

  /** Whether this reading has fallen in a way that a counter does not. */
  contradicts(value: number): boolean {
    return value < this.reading - this.maxSlip && !this.isFall(value);
  }

  /** Takes the reading that comes `steps` slots after the last, and gives the total, or NaN in a dropout. */
  add(value: number, steps: number): number {
    const total = this.count(value, steps);
    return this.droppedOut ? NaN : total;
  }

  /** Turns a forecast of the total into a forecast of the readings. */
  readingsOf({ values, lower, upper }: Prediction): Prediction {
    const readings: Prediction = { values: [], lower: [], upper: [] };
    let total = this.carried + this.reading;
    let [zero, floor, nextReset] = [total - this.level, this.level, this.nextReset()];
    // A reset also removes the uncertainty that has built up before it.
    let [belowAtReset, aboveAtReset] = [0, 0];
    for (let step = 0; step < values.length; step++) {
      const [below, above] = [values[step] - lower[step], upper[step] - values[step]];
      if (this.slot + 1 + step >= nextReset) {
        [zero, floor, belowAtReset, aboveAtReset] = [total, 0, below, above];
        nextReset += this.resetPeriod!;
      }
      total = Math.max(total, values[step]);
      const value = Math.max(floor, total - zero);
      readings.values.push(value);
      readings.lower.push(Math.max(floor, value - remainingWidth(below, belowAtReset)));
      readings.upper.push(value + remainingWidth(above, aboveAtReset));
    }
    return readings;
  }

  private count(value: number, steps: number): number {
    this.slot += steps;
    if (this.isFall(value)) {
      this.carried += this.lost = this.reading;
      this.reading = value;
      this.resets.push(this.slot);
    } else if (value > this.reading) {
      if (this.endsDropout(value)) {
        this.carried -= this.lost!;
        this.resets.pop();
      }
      [this.reading, this.lost] = [value, undefined];
    }
    return this.carried + this.reading;
  }

  private endsDropout(value: number): boolean {
    return this.lost !== undefined && value >= this.lost;
  }

  private isFall(value: number): boolean {
    return this.reading > 0 && value < RESET_SHARE * this.reading;
  }

  private get droppedOut(): boolean {
    const { lost, resets, resetPeriod } = this;
    if (lost === undefined) return false;
    const fall = resets[resets.length - 1];
    if (resetPeriod && Math.abs(this.latenessOf(fall)) <= toleranceOf(resetPeriod)) return false;
    return this.slot - fall < MAX_DROPOUT_SAMPLES || !this.countsFromZero(lost);
  }

  /** Whether the meter has counted at least half of this reading while it was observed. A lifetime total is far larger. */
  private countsFromZero(reading: number): boolean {
    return this.carried + this.reading - this.firstTotal >= reading / 2;
  }

  /** A meter that counts from zero and has never gone for more than a day without a reset is reset daily. */
  private periodOfFirstReset(day: number | undefined): number | undefined {
    const [reset] = this.resets;
    if (!day || this.resets.length !== 1 || !this.countsFromZero(this.carried)) return undefined;
    return Math.max(reset, this.slot - reset) <= day + toleranceOf(day) ? day : undefined;
  }

  /** How many slots after the usual time of a reset this slot lies; negative if it lies before. */
  private latenessOf(slot: number): number {
    const period = this.resetPeriod!;
    const recent = this.resets.slice(-RESETS_KEPT);
    const wrapped = (distance: number): number => distance - period * Math.round(distance / period);
    // The reference is the reset that most others agree with.
    const disagreement = (one: number): number => median(recent.map((other) => Math.abs(wrapped(other - one))));
    const reference = recent.reduce((best, one) => (disagreement(one) < disagreement(best) ? one : best));
    return wrapped(slot - reference - median(recent.map((other) => wrapped(other - reference))));
  }

  /** The slot of the next reset. One that is a little late is still expected. */
  private nextReset(): number {
    const { resetPeriod: period, resets, slot } = this;
    if (!period || !resets.length) return Infinity;
    const nearest = slot - this.latenessOf(slot);
    const isOver = Math.max(slot - toleranceOf(period), resets[resets.length - 1] + toleranceOf(period)) > nearest;
    return Math.round(isOver ? nearest + period : nearest);
  }
}

/** Variances add up, so this is the part of a band's width that has grown since it was `earlier`. */
function remainingWidth(width: number, earlier: number): number {
  return Math.sqrt(Math.max(0, width ** 2 - earlier ** 2));
}
