/** A series of the `forecast` node: its samples, their place in time, and a model that is fitted again when due. */
import type { Observation, SampleColumns } from '../../messages/series';
import { DAY_MS, HOUR_MS } from '../../messages/time';
import { clamp } from '../../values';
import { Grid, toSlots } from '../grid';
import { ASSUMED_INTERVAL_MS, type Prediction } from '../prediction';
import { within, type Bounds } from './bounds';
import { Calibration } from './calibration';
import { trustedStepsOf } from './evidence';
import { calendarPeriods } from './periods';
import { Samples } from './samples';
import { SensorModel } from './sensor-model';
import { acrossChange, onPresentClock, type ClockChange, type ClockChanges } from './summer-time';

/** A fit serves until the series has grown by about this share, or by this many samples. */
const REFIT_GROWTH = { short: 1 / 8, long: 1 / 4 };
const MAX_SAMPLES_BETWEEN_FITS = 2000;
/** In samples. From this length on, fits would take most of the node's time, and each changes little. */
const LONG_SERIES = 4000;
/** An outdated fit is replaced after this many samples. If the next fit is soon outdated too, the wait grows by half. */
const EARLIEST_REFIT = 4;
/** This many late samples in a row mean that the sender's clock was set back. */
const CLOCK_RESET_RUN = 10;
/** This many samples in a row that do not fall in the next slot mean that the interval has changed. */
const NEW_INTERVAL_RUN = 16;
/** After the clocks change, the series is fitted this often for two days, until it shows whether it follows them. */
const REVIEW_MS = 3 * HOUR_MS;
/** An interval from fewer waits, as after a history with no times, is measured again with each sample. */
const SURE_WAITS = 12;
/** Intervals that differ by less than this share put the samples in the same slots. */
const SAME_INTERVAL = 0.05;
const MAX_SLOTS = 100_000;

export interface SeriesSettings {
  horizon: number;
  /** No forecast passes these. */
  min?: number;
  max?: number;
  clockChanges: ClockChanges;
}

/** Decides whether a fit of this many samples may run now. It is called only for fits that can wait. */
export type MayRefit = (samples: number) => boolean;

/** What is saved of a series. */
export interface SeriesState extends SampleColumns {
  /** Samples after this time have their time of arrival, and no timestamp of their own. */
  stampedUntil: number;
  everNegative: boolean;
  bandFactors?: number[];
}

/** A forecast, with the details of its series. */
export interface SeriesForecast extends Prediction {
  /** The time of the latest sample, and the time between steps, in milliseconds. */
  start: number;
  intervalMs: number;
  /** The series' present level. */
  level: number;
  periods: number[];
  /** See `SeasonalForecast`. */
  trustedSteps: number;
}

interface Fit {
  model: SensorModel;
  grid: Grid;
  /** How many slots the series covers. */
  slotCount: number;
  /** A day and a week in samples, as the model was told them. */
  calendar: number[];
  /** The samples since the fit. The next fit is due after `lifetime` samples, or at the time `reviewAt`. */
  age: number;
  lifetime: number;
  reviewAt: number;
  /** A change of this machine's clocks that the daily cycle is expected to follow. */
  coming?: ClockChange;
}

export class SensorSeries {
  readonly samples: Samples;
  private readonly calibration: Calibration;
  private stampedUntil: number;
  private everNegative: boolean;
  private fit: Fit | undefined;
  /** The latest forecast, and what was forecast for the latest sample. */
  private upcoming: number[] = [];
  private expected: number | undefined;
  private earliestRefit = EARLIEST_REFIT;
  private lateRun = 0;
  private offGridRun = 0;

  /** `stagger`, from 0 to 1, keeps series that began together from all being fitted together. */
  constructor(
    private readonly settings: SeriesSettings,
    private readonly stagger = 0.5,
    state?: SeriesState,
  ) {
    this.samples = new Samples(state);
    this.calibration = new Calibration(settings.horizon, state?.bandFactors);
    this.stampedUntil = state?.stampedUntil ?? -Number.MAX_VALUE;
    this.everNegative = state?.everNegative ?? false;
  }

  get state(): SeriesState {
    const { samples, stampedUntil, everNegative, calibration } = this;
    return {
      times: samples.times,
      values: samples.values,
      stampedUntil,
      everNegative,
      bandFactors: calibration.factors,
    };
  }

  /** Gives what had been forecast for this sample, if anything. */
  add({ value, time, stamped }: Observation, mayRefit: MayRefit): number | undefined {
    const { samples } = this;
    this.everNegative ||= value < 0;
    if (!stamped && time < samples.latestTime) time = samples.latestTime;
    if (time < samples.latestTime && !this.isClockReset(time)) {
      samples.insert(samples.placeOf(time), time, value);
      return undefined;
    }

    this.lateRun = 0;
    if (stamped) this.stampedUntil = time;
    samples.insert(samples.length, time, value);
    const { fit } = this;
    const steps = fit?.grid.advance(time, stamped) ?? Infinity;
    if (steps) this.expected = this.upcoming[steps - 1];
    const isTaken = fit !== undefined && this.update(fit, { value, time, stamped }, steps);
    const serves = isTaken && ((this.remeasure(fit, stamped) && !this.isDue(fit, time)) || !mayRefit(samples.length));
    const { model } = serves ? fit : this.refit();
    // No forecast was sent for the first sample after a history, a restart or a long gap, but the model has made one.
    const { min, max } = this.boundsOf(model);
    return (this.expected ??= model.expected && clamp(model.expected, min, max));
  }

  /** `now` stands for the time of the latest sample, if that has none. */
  forecast(now: number): SeriesForecast {
    const { model, grid, coming, slotCount } = this.fit ?? this.refit();
    const { horizon } = this.settings;
    const intervalMs = grid.interval ?? ASSUMED_INTERVAL_MS;
    const hasTimes = !Number.isNaN(this.samples.latestTime);
    const start = hasTimes ? this.samples.latestTime : now;

    let prediction = model.predict();
    if (coming) {
      const firstStep = Math.ceil((coming.time - start) / intervalMs) - 1;
      prediction = acrossChange(prediction, horizon, firstStep, Math.round(coming.shiftMs / intervalMs));
    }
    this.calibration.correct(prediction);
    const { level, periods } = model;
    prediction = within(prediction, this.boundsOf(model));
    this.upcoming = prediction.values;
    // After a history without times, only the second sample shows how long a step is.
    const awaitsInterval = hasTimes && !grid.interval;
    const trustedSteps = awaitsInterval
      ? 0
      : trustedStepsOf(prediction.values, model.range, slotCount, DAY_MS / intervalMs);
    return { ...prediction, start, intervalMs, level, periods, trustedSteps };
  }

  /** The bounds that the series has shown, within those that were set. */
  private boundsOf({ bounds }: SensorModel): Bounds {
    const { min = -Infinity, max = Infinity } = this.settings;
    // A Min below zero says that the series can be negative, though it has not been.
    const floor = this.everNegative || (min < 0 && min > -Infinity) ? bounds.min : Math.max(0, bounds.min);
    return { min: clamp(floor, min, max), max: clamp(bounds.max, min, max) };
  }

  /**
   * Whether late samples show that the clock was set back. The later samples are then dropped. Samples that fill a gap do
   * not count.
   */
  private isClockReset(time: number): boolean {
    const { samples } = this;
    const at = samples.placeOf(time);
    const room = samples.times[at] - time;
    const fillsGap = at > this.lateRun && samples.length - at > CLOCK_RESET_RUN;
    const overlaps = room <= (this.fit?.grid.interval ?? 0);
    this.lateRun = fillsGap && !overlaps ? 0 : this.lateRun + 1;
    if (this.lateRun < CLOCK_RESET_RUN) return false;
    samples.length = at;
    this.fit = undefined;
    return true;
  }

  /** Gives `false` if the model cannot take the sample. */
  private update(fit: Fit, { value, time, stamped }: Observation, steps: number): boolean {
    const { model, grid } = fit;
    if (stamped && !grid.interval) return false;
    this.calibration.observe(value, steps);
    fit.age++;
    this.offGridRun = steps === 1 ? 0 : this.offGridRun + 1;
    if (time >= (fit.coming?.time ?? Infinity) || !model.observe(value, steps)) return false;
    fit.slotCount += steps;
    return true;
  }

  /** Measures an unsure interval again. Gives `false` if the model does not suit the new one. */
  private remeasure(fit: Fit, stamped: boolean): boolean {
    if (fit.grid.measured >= SURE_WAITS) return true;
    const grid = new Grid(this.samples.times);
    const sameSlots = !stamped || Math.abs(grid.interval! / fit.grid.interval! - 1) < SAME_INTERVAL;
    if (!sameSlots || this.calendarOn(grid).join() !== fit.calendar.join()) return false;
    grid.advance(this.samples.latestTime, stamped);
    fit.grid = grid;
    return true;
  }

  private calendarOn({ interval, live }: Grid): number[] {
    return calendarPeriods(live || this.samples.latestTime <= this.stampedUntil ? interval : undefined);
  }

  private isDue({ model, age, lifetime, reviewAt }: Fit, time: number): boolean {
    if (age >= lifetime || time >= reviewAt) return true;
    return age >= this.earliestRefit && (model.outdated || this.offGridRun >= NEW_INTERVAL_RUN);
  }

  private refit(): Fit {
    const { samples, stampedUntil } = this;
    const { horizon, clockChanges } = this.settings;
    const { latestTime } = samples;
    const grid = new Grid(samples.times);
    const interval = grid.interval ?? ASSUMED_INTERVAL_MS;
    const calendar = this.calendarOn(grid);
    let slots = toSlots(grid, samples, { stampedUntil, maxSlots: MAX_SLOTS, cycles: calendar });
    if (slots.every(Number.isNaN)) throw new Error('Give at least one number after the last long gap in the series');

    const growth = samples.length * (samples.length < LONG_SERIES ? REFIT_GROWTH.short : REFIT_GROWTH.long);
    const lifetime = clamp(Math.round(growth * (0.75 + this.stagger / 2)), 1, MAX_SAMPLES_BETWEEN_FITS);
    const span = slots.length * interval;
    const lookAhead = (horizon + 2 * lifetime) * interval;
    const changes = calendar.length && span > DAY_MS ? clockChanges(latestTime - span, latestTime + lookAhead) : [];
    const past = changes.filter(({ time }) => time <= latestTime);
    slots = onPresentClock(slots, latestTime, interval, past);
    const next = changes.find(({ time, local }) => local && time > latestTime);
    const spare = next ? Math.round(Math.abs(next.shiftMs) / interval) : 0;

    const model = new SensorModel(slots, calendar, horizon + spare, 2 * lifetime + 32);
    const daily = model.periods.some((period) => calendar.includes(period));
    const review = daily ? changes.find(({ time }) => time + 2 * DAY_MS > latestTime) : undefined;
    const reviewAt = review ? Math.max(review.time, latestTime) + REVIEW_MS : Infinity;
    const coming = next && { ...next, shiftMs: daily ? next.shiftMs : 0 };
    this.offGridRun = 0;
    const isEarly =
      this.fit !== undefined &&
      this.fit.age < Math.min(this.fit.lifetime, Math.max(lifetime / 4, 4 * this.earliestRefit));
    this.earliestRefit = isEarly ? Math.min(1.5 * this.earliestRefit, lifetime) : EARLIEST_REFIT;
    return (this.fit = { model, grid, slotCount: slots.length, calendar, age: 0, lifetime, reviewAt, coming });
  }
}
