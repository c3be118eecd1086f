/** A model of a sensor's readings. It leaves out faults, forecasts a counter by its total, and knows its plateaus. */
import type { Prediction } from '../prediction';
import { DAYS_IN_WEEK } from './alike-days';
import { ShownBounds, type Bounds } from './bounds';
import { Counter } from './counter';
import { FaultFilter } from './faults';
import { SeasonalModel } from './model';

export class SensorModel {
  private readonly faults: FaultFilter;
  private readonly counter: Counter | undefined;
  private readonly model: SeasonalModel;
  private readonly shown: ShownBounds;

  /** Takes what `SeasonalModel` takes. */
  constructor(readings: Float64Array, calendar: number[], horizon: number, room: number) {
    const values = readings.slice();
    this.faults = new FaultFilter(values, calendar);
    const totals = values.slice();
    const counter = new Counter(totals, calendar);
    this.counter = counter.fits ? counter : undefined;
    this.shown = new ShownBounds(values);
    this.model = new SeasonalModel(counter.fits ? totals : values, { calendar, isTotal: counter.fits }, horizon, room);
  }

  get periods(): number[] {
    const { periods } = this.model;
    const reset = this.counter?.resetPeriod;
    return reset ? [reset, ...periods.filter((period) => Math.round(period / reset) === DAYS_IN_WEEK)] : periods;
  }

  /** The range of the readings so far, without faults. */
  get range(): Bounds {
    return this.shown.range;
  }

  /** What no forecast may pass. */
  get bounds(): Bounds {
    const { counter, shown } = this;
    // A battery that has only been charged looks like a counter.
    return counter ? { min: counter.resetPeriod ? 0 : counter.level, max: shown.fullScale } : shown.bounds;
  }

  /** The series has changed its ways since the fit. */
  get outdated(): boolean {
    return this.model.outdated;
  }

  /** Where the series stands: its latest reading, unless that is not believed. */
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
    const verdict = this.faults.judge(reading);
    if (verdict === 'lasting' || steps > model.room) return false;
    if (verdict === 'fault') {
      counter?.add(NaN, steps);
      if (steps) model.observe(NaN, steps - 1);
      return true;
    }

    if (counter?.contradicts(reading)) return false;
    this.shown.add(reading);
    const value = counter?.add(reading, steps) ?? reading;
    if (!steps) return model.revise(value);
    model.observe(value, steps - 1);
    return true;
  }
}
