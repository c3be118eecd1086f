/** A model of a sensor's readings. It leaves out faults, forecasts a counter by its total, and knows its plateaus. */
import type { Prediction } from '../prediction';
import { DAYS_IN_WEEK } from './alike-days';
import { ObservedBounds, type Bounds } from './bounds';
import { Counter } from './counter';
import { FaultFilter } from './faults';
import { SeasonalModel } from './model';

export class SensorModel {
  private readonly faults: FaultFilter;
  private readonly counter: Counter | undefined;
  private readonly model: SeasonalModel;
  private readonly observed: ObservedBounds;

  /** The arguments are those of `SeasonalModel`. */
  constructor(readings: Float64Array, calendar: number[], horizon: number, room: number) {
    const values = readings.slice();
    this.faults = new FaultFilter(values, calendar);
    const totals = values.slice();
    const counter = new Counter(totals, calendar);
    this.counter = counter.fits ? counter : undefined;
    this.observed = new ObservedBounds(values);
    this.model = new SeasonalModel(counter.fits ? totals : values, { calendar, isTotal: counter.fits }, horizon, room);
  }

  get periods(): number[] {
    const { periods } = this.model;
    const reset = this.counter?.resetPeriod;
    return reset ? [reset, ...periods.filter((period) => Math.round(period / reset) === DAYS_IN_WEEK)] : periods;
  }

  /** The range of the readings so far, without faults. */
  get range(): Bounds {
    return this.observed.range;
  }

  /** The bounds that no forecast may pass. */
  get bounds(): Bounds {
    const { counter, observed } = this;
    // A battery that has only been charged looks like a counter.
    return counter ? { min: counter.resetPeriod ? 0 : counter.level, max: observed.fullScale } : observed.bounds;
  }

  /** Whether the series behaves differently than it did at the fit. */
  get outdated(): boolean {
    return this.model.outdated;
  }

  /** The series' present level. It is the latest reading, unless that reading is a fault or an outlier. */
  get level(): number {
    return this.counter?.level ?? this.model.level;
  }

  /** What had been forecast for the latest reading. */
  get expected(): number | undefined {
    const { expected, level } = this.model;
    return expected === undefined ? undefined : expected + (this.level - level);
  }

  predict(): Prediction {
    const prediction = this.model.predict();
    return this.counter?.readingsOf(prediction) ?? prediction;
  }

  /** Takes the reading that comes `steps` slots after the last: 0 for the same. Gives `false` if it needs a new fit. */
  observe(reading: number, steps: number): boolean {
    const { model, counter } = this;
    const kind = this.faults.classify(reading);
    if (kind === 'lasting' || steps > model.room) return false;
    if (kind === 'fault') {
      counter?.add(NaN, steps);
      if (steps) model.observe(NaN, steps - 1);
      return true;
    }

    if (counter?.contradicts(reading)) return false;
    this.observed.add(reading);
    const value = counter?.add(reading, steps) ?? reading;
    if (!steps) return model.revise(value);
    model.observe(value, steps - 1);
    return true;
  }
}
