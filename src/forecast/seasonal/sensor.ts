/** One topic of the `forecast` node: a series that is forecast, and a detector that scores each of its samples. */
import { AnomalyDetector, isUnusual, type DetectorState, type Sensitivity } from '../../alarm/detector';
import type { SeasonalForecast } from '../../messages';
import type { Observation } from '../../messages/series';
import { continuing } from '../../messages/time';
import { crossingOf } from '../crossing';
import { ASSUMED_INTERVAL_MS } from '../prediction';
import { SensorSeries, type MayRefit, type SeriesSettings, type SeriesState } from './series';

export interface SensorSettings extends SeriesSettings {
  limit?: number;
  sensitivity: Sensitivity;
}

/** What is saved of a sensor. Without a `detector`, one is trained on the samples. */
export interface SensorState extends SeriesState {
  detector?: DetectorState;
}

export class Sensor {
  private readonly series: SensorSeries;
  private detector: AnomalyDetector | undefined;

  /** `stagger`, from 0 to 1, keeps series that began together from all being fitted together. */
  constructor(
    private readonly settings: SensorSettings,
    stagger: number,
    state?: SensorState,
  ) {
    this.series = new SensorSeries(settings, stagger, state);
    this.detector = state?.detector && new AnomalyDetector(state.detector);
  }

  get state(): SensorState {
    return { ...this.series.state, detector: this.detector?.state() };
  }

  /** Drops the oldest samples, if there are more than this. */
  keepAtMost(samples: number): void {
    this.series.samples.limit(samples);
  }

  /** Takes the next sample, and forecasts from it. */
  answer({ value, time: given, stamped }: Observation, mayRefit: MayRefit): SeasonalForecast {
    const time = stamped ? continuing(this.series.samples.latestTime, given) : given;
    this.detector ??= this.train(time - ASSUMED_INTERVAL_MS).detector;
    const score = this.detector.observe(time, value);
    const expected = this.series.add({ value, time, stamped }, mayRefit) ?? null;
    const observed = { value, timestamp: time };
    return Object.assign(this.forecast(time, score), { expected, usual: this.detector.expected, observed });
  }

  /** Forecasts the samples that it was given, and scores the last. `now` is the time of that one, if it has none. */
  answerForPast(now: number): SeasonalForecast {
    return this.forecast(now, this.train(now).score);
  }

  /** A detector that has seen the samples, and its score for the last. Samples with no times end at `end`. */
  private train(end: number): { detector: AnomalyDetector; score: number } {
    const { times, values } = this.series.samples;
    const detector = new AnomalyDetector();
    const firstTimed = times.findIndex((time) => !Number.isNaN(time));
    const [anchor, anchorTime] = firstTimed < 0 ? [times.length - 1, end] : [firstTimed, times[firstTimed]];
    let score = 0;
    for (let at = 0; at < values.length; at++) {
      const time = Number.isNaN(times[at]) ? anchorTime - (anchor - at) * ASSUMED_INTERVAL_MS : times[at];
      score = detector.observe(time, values[at]);
    }
    return { detector, score };
  }

  private forecast(now: number, score: number): SeasonalForecast {
    const { limit, sensitivity } = this.settings;
    const { values, lower, upper, start, intervalMs, level, periods, trustedSteps } = this.series.forecast(now);
    const forecast: SeasonalForecast = {
      value: values[values.length - 1],
      timestamp: start + Math.round(values.length * intervalMs),
      interval: intervalMs / 1000,
      values,
      lower,
      upper,
      periods: periods.map(Math.round),
      expected: null,
      score,
      unusual: isUnusual(score, sensitivity),
      trustedSteps,
      reaches: null,
    };
    if (limit === undefined) return forecast;
    const side = level < limit || (level === limit && values[0] > limit) ? 'above' : 'below';
    return Object.assign(forecast, { limit, reaches: crossingOf(forecast, limit, side) });
  }
}
