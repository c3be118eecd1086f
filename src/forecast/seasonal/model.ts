/** A model of one evenly spaced series. It is fitted once, and then updated with each new value that is not an outlier. */
import { fillGaps } from '../gaps';
import type { Prediction } from '../prediction';
import { mean, rangeOf } from '../statistics';
import { asGiven, clean, MAX_OUTLIER_SAMPLES, type Tolerance } from './cleaning';
import { findCycles } from './cycles';
import { Ensemble } from './ensemble';
import { periodsToTry } from './periods';

/** In a series of at least this length, the last values are left out of the fit. They are then checked like new values. */
const MIN_VALUES_TO_WITHHOLD = 16;
/** The smallest error that is a jump, in half-widths of the band. It is about five standard deviations. */
const MIN_JUMP = 4;
/** The weight of each error in the running mean, and the mean that causes a new fit. The mean is usually 0.6 half-widths. */
const MISS_WEIGHT = 1 / 12;
const OUTDATED_MISS = 1.5;

/** All the state that a new value changes outside the ensemble. It is replaced as a whole, so that a value can be undone. */
interface ModelState {
  /** What is added to the ensemble's forecasts: the sum of the shifts of level since the fit. */
  offset: number;
  /** The errors of the latest values that may be outliers. The ensemble has their forecasts in their place. */
  suspects: number[];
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
  private state: ModelState;
  private earlier: ModelState | undefined;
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
    this.state = { offset: 0, suspects: [], meanMiss: 0, room, prediction };

    for (const t of withheld) {
      this.observe(values[t], t - end, t === values.length - 1 ? horizon : 2);
      end = t + 1;
    }
    if (end < values.length) this.skip(values.length - end);
    this.broken = false;
  }

  get room(): number {
    return this.state.room;
  }

  /** Whether the series behaves differently than it did at the fit. */
  get outdated(): boolean {
    return this.broken || this.ensemble.outdated || this.state.meanMiss > OUTDATED_MISS;
  }

  /** The series' present level. It is the latest value, unless that value is treated as an outlier. */
  get level(): number {
    return this.ensemble.latest + this.state.offset;
  }

  /** What had been forecast for the latest step. A very short series is fitted whole, so at first there is nothing. */
  get expected(): number | undefined {
    return this.forecastOfLatest;
  }

  predict(): Prediction {
    const { prediction, offset } = this.state;
    const moved = (values: number[]): number[] => values.map((value) => value + offset);
    return { values: moved(prediction.values), lower: moved(prediction.lower), upper: moved(prediction.upper) };
  }

  /** Takes the value that comes after `missed` steps with none. It needs room for them all. NaN is one more such step. */
  observe(value: number, missed: number, horizon = this.horizon): void {
    const { ensemble, tolerance } = this;
    const before = (this.earlier = this.state);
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
    if (jumps && tolerance.jumpsLast) offset += miss;
    else if (jumps) suspects = [...before.suspects.filter((other) => other * miss > 0), miss];
    if (suspects.length > MAX_OUTLIER_SAMPLES) offset += this.acceptSuspects(suspects.splice(0));

    const relative = Math.min(Math.abs(miss) / (halfWidth + tolerance.jump / 100), MIN_JUMP) || 0;
    const meanMiss = before.meanMiss + MISS_WEIGHT * (relative - before.meanMiss);
    const room = before.room - missed - 1;
    this.state = { offset, suspects, meanMiss, room, prediction: ensemble.predict(horizon) };
  }

  /** Puts another value in the place of the latest. Gives `false` if that takes a new fit. */
  revise(value: number): boolean {
    const { earlier } = this;
    if (!earlier) return false;
    const steps = earlier.room - this.state.room;
    this.ensemble.pop(steps);
    this.state = earlier;
    this.observe(value, steps - 1);
    return true;
  }

  private skip(steps: number): void {
    const { ensemble, state, horizon } = this;
    const { values, lower, upper } = ensemble.predict(steps + horizon);
    this.forecastOfLatest = state.offset + values[steps - 1];
    for (const value of values.splice(0, steps)) ensemble.push(value);
    const prediction = { values, lower: lower.slice(steps), upper: upper.slice(steps) };
    this.state = { ...state, room: state.room - steps, prediction };
    this.earlier = undefined;
  }

  /**
   * The suspects were not outliers, so they replace their forecasts. If their errors are similar, it returns the shift of
   * level.
   */
  private acceptSuspects(misses: number[]): number {
    const { lowest, highest } = rangeOf(misses);
    const shift = this.tolerance.mayShift && highest - lowest < Math.abs(mean(misses)) / 2 ? mean(misses) : 0;
    const forecasts = this.ensemble.pop(misses.length);
    for (const [at, miss] of misses.entries()) this.ensemble.push(forecasts[at] + miss - shift);
    this.earlier = undefined;
    this.broken = true;
    return shift;
  }
}
