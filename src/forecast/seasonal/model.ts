/** A model of one evenly spaced series: fitted once, then told each new value, of which it decides what to believe. */
import { fillGaps } from '../gaps';
import type { Prediction } from '../prediction';
import { mean, rangeOf } from '../statistics';
import { asGiven, clean, MAX_OUTLIER_SAMPLES, type Tolerance } from './cleaning';
import { findCycles } from './cycles';
import { Ensemble } from './ensemble';
import { periodsToTry } from './periods';

/** The last values of a series this long are left out of the fit, to be judged as if they had just come. */
const MIN_VALUES_TO_WITHHOLD = 16;
/** In half-widths of the band: a smaller miss is no jump. It is about five standard deviations. */
const MIN_JUMP = 4;
/** The weight of each miss in their running mean, and the mean, in half-widths, that calls for a fit. It is 0.6 usually. */
const MISS_WEIGHT = 1 / 12;
const OUTDATED_MISS = 1.5;

/** All that a value changes outside the ensemble. It is replaced whole, so that a value can be taken back. */
interface Belief {
  /** What is added to the ensemble's forecasts: the sum of the shifts of level since the fit. */
  offset: number;
  /** By how much each of the latest values missed, while they may yet be outliers. Their forecasts stand in for them. */
  suspects: number[];
  /** The last value's miss, if it was believed at once to be a new level. */
  lastJump: number;
  meanMiss: number;
  /** How many more values the ensemble has room for. */
  room: number;
  prediction: Prediction;
}

export interface SeriesKind {
  /** A day and a week in samples, if known. */
  calendar: number[];
  /** The series is a counter's total, which has neither outliers nor levels. */
  isTotal: boolean;
}

export class SeasonalModel {
  readonly periods: number[];
  private readonly ensemble: Ensemble;
  private readonly tolerance: Tolerance;
  private belief: Belief;
  private earlier: Belief | undefined;
  private broken = false;
  private forecastOfLatest: number | undefined;

  /** `values` is NaN in gaps, and has at least one number. */
  constructor(
    values: Float64Array,
    { calendar, isTotal }: SeriesKind,
    private readonly horizon: number,
    room: number,
  ) {
    const known = [...values.keys()].filter((t) => !Number.isNaN(values[t]));
    const withheld = known.length < MIN_VALUES_TO_WITHHOLD ? [] : known.splice(-MAX_OUTLIER_SAMPLES - 1);
    let end = known.at(-1)! + 1;
    const observed = values.subarray(known[0], end);

    this.periods = findCycles(fillGaps(observed), calendar);
    const periods = periodsToTry(this.periods, calendar, observed.length);
    const filled = fillGaps(observed, this.periods[0]);
    const cleaned = isTotal ? asGiven(filled) : clean(filled, observed, this.periods, periods);
    room += values.length - end;
    this.tolerance = cleaned.tolerance;
    this.ensemble = new Ensemble(
      cleaned,
      observed,
      { periods, cyclic: this.periods.length > 0, isTotal },
      horizon,
      room,
    );
    // The withheld values need only the next two steps.
    const prediction = this.ensemble.predict(end < values.length ? 2 : horizon);
    this.belief = { offset: 0, suspects: [], lastJump: 0, meanMiss: 0, room, prediction };

    for (const t of withheld) {
      this.observe(values[t], t - end, t === values.length - 1 ? horizon : 2);
      end = t + 1;
    }
    if (end < values.length) this.skip(values.length - end);
    this.broken = false;
  }

  get room(): number {
    return this.belief.room;
  }

  /** The series has changed its ways since the fit. */
  get outdated(): boolean {
    return this.broken || this.ensemble.outdated || this.belief.meanMiss > OUTDATED_MISS;
  }

  /** Where the series stands: its latest value, unless that is taken for an outlier. */
  get level(): number {
    return this.ensemble.latest + this.belief.offset;
  }

  /** What had been forecast for the latest step. A very short series is fitted whole, so at first there is nothing. */
  get expected(): number | undefined {
    return this.forecastOfLatest;
  }

  predict(): Prediction {
    const { prediction, offset } = this.belief;
    const moved = (values: number[]): number[] => values.map((value) => value + offset);
    return { values: moved(prediction.values), lower: moved(prediction.lower), upper: moved(prediction.upper) };
  }

  /** Takes the value that comes after `missed` steps with none. It needs room for them all. NaN is one more such step. */
  observe(value: number, missed: number, horizon = this.horizon): void {
    const { ensemble, tolerance } = this;
    const before = (this.earlier = this.belief);
    const { values, lower, upper } =
      missed + 1 < before.prediction.values.length ? before.prediction : ensemble.predict(missed + 2);
    this.forecastOfLatest = before.offset + values[missed];
    const halfWidth = (upper[missed] - lower[missed]) / 2;
    const miss = Number.isNaN(value) ? 0 : value - before.offset - values[missed];
    const jump = Math.max(tolerance.jump, MIN_JUMP * halfWidth);

    const jumps = Math.abs(miss) > jump && !ensemble.isUsual(value - before.offset, missed);
    for (let step = 0; step <= missed; step++)
      ensemble.push(values[step] + (jumps ? 0 : (miss * (step + 1)) / (missed + 1)));
    let { offset } = before;
    let suspects: number[] = [];
    const lastJump = jumps && tolerance.jumpsLast ? miss : 0;
    if (lastJump) offset += miss;
    else if (jumps) suspects = [...before.suspects.filter((other) => other * miss > 0), miss];
    if (suspects.length > MAX_OUTLIER_SAMPLES) offset += this.believe(suspects.splice(0));

    const relative = Math.min(Math.abs(miss) / (halfWidth + tolerance.jump / 100), MIN_JUMP) || 0;
    const meanMiss = before.meanMiss + MISS_WEIGHT * (relative - before.meanMiss);
    const room = before.room - missed - 1;
    this.belief = { offset, suspects, lastJump, meanMiss, room, prediction: ensemble.predict(horizon) };
  }

  /** Puts another value in the place of the latest. Gives `false` if that takes a new fit. */
  revise(value: number): boolean {
    const { earlier } = this;
    if (!earlier) return false;
    const steps = earlier.room - this.belief.room;
    this.ensemble.pop(steps);
    this.belief = earlier;
    this.observe(value, steps - 1);
    return true;
  }

  private skip(steps: number): void {
    const { ensemble, belief, horizon } = this;
    const { values, lower, upper } = ensemble.predict(steps + horizon);
    this.forecastOfLatest = belief.offset + values[steps - 1];
    for (const value of values.splice(0, steps)) ensemble.push(value);
    const prediction = { values, lower: lower.slice(steps), upper: upper.slice(steps) };
    this.belief = { ...belief, room: belief.room - steps, prediction };
    this.earlier = undefined;
  }

  /** The suspects were no outliers: puts them in their forecasts' place. If they missed alike, gives that as the shift. */
  private believe(misses: number[]): number {
    const { lowest, highest } = rangeOf(misses);
    const shift = this.tolerance.mayShift && highest - lowest < Math.abs(mean(misses)) / 2 ? mean(misses) : 0;
    const standIns = this.ensemble.pop(misses.length);
    for (const [at, miss] of misses.entries()) this.ensemble.push(standIns[at] + miss - shift);
    this.earlier = undefined;
    this.broken = true;
    return shift;
  }
}
