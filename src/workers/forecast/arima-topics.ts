/** Records an `arima` node's input in the topic's series, and requests a forecast of that series. */
import { minValues, type ArimaMethod } from '../../forecast/arima/method';
import { emptySeries, intervalOf, record, seed, windowOn, type ArimaSeries } from '../../forecast/arima/series';
import { ASSUMED_INTERVAL_MS } from '../../forecast/prediction';
import type { SeriesInput, SeriesMarks, Topics } from '../../forecast/topics';
import type { ArimaForecast } from '../../messages';
import type { Regressor } from '../../messages/regressors';
import { MAX_SERIES_LENGTH, type Observation, type SampleColumns } from '../../messages/series';
import { continuing } from '../../messages/time';
import { ArimaQueue, type ArimaRequest } from './arima-queue';

/** An array may end in this many gaps, which are forecast too. */
const MAX_FINAL_GAP = 5000;

export interface ArimaLimits {
  warmup: number;
  history: number;
  /** In seconds, if it is not to be learned. */
  interval?: number;
}

export class ArimaTopics {
  readonly queue: ArimaQueue;
  /** The first forecast of a series comes with this sample. */
  readonly warmup: number;

  constructor(
    private readonly method: ArimaMethod,
    private readonly limits: ArimaLimits,
    private readonly topics: Topics<ArimaSeries>,
  ) {
    this.queue = new ArimaQueue(method);
    this.warmup = Math.max(limits.warmup, minValues(method));
  }

  /** Applies a reset, and replaces the topic's series with `past`. */
  command({ marks, now, past }: SeriesInput, regressors: Regressor[]): void {
    if (!past) return this.topics.applyReset(marks);
    const series = this.topics.seriesFor(marks, now);
    if (series) seed(series, past, this.limits.history, this.method.season?.period, regressors);
  }

  /** `time` is that of the array's last value, unless the array has times of its own. */
  forecastArray(
    marks: SeriesMarks,
    array: SampleColumns & { time: number },
    regressors: Regressor[],
  ): Promise<ArimaForecast | null> {
    const series = emptySeries();
    seed(series, array, MAX_SERIES_LENGTH, this.method.season?.period, regressors);
    const { values, gap = 0 } = series;
    const fewest = minValues(this.method);
    if (values.length < fewest) {
      throw new Error(`A forecast needs at least ${fewest} values, but the array has ${values.length}`);
    }
    if (gap > MAX_FINAL_GAP) throw new Error(`Shorten the array: it ends in over ${MAX_FINAL_GAP} gaps`);
    this.queue.requests.checkRoom(values.length * (1 + regressors.length));
    this.topics.applyReset(marks);
    const timed = series.time === undefined ? this.topics.entries.get(marks.topic)?.series : series;
    const comingOf = (name: string): number[] => {
      const { past, coming } = regressors.find((regressor) => regressor.name === name)!;
      return [...Array.from({ length: gap }, (_, step) => past.at(step - gap) ?? NaN), ...coming];
    };
    return this.forecast({ window: windowOn(series, Infinity, comingOf), sample: 0 }, series.time ?? array.time, timed);
  }

  /** `samples` is how many the series has had, or `undefined` while the fleet changes and nothing is recorded. */
  forecastSample(
    { marks, now, past }: SeriesInput,
    observation: Observation,
    regressors: Regressor[],
  ): { samples?: number; forecast: Promise<ArimaForecast | null> } {
    const { history } = this.limits;
    this.queue.requests.checkRoom();
    const series = this.topics.seriesFor(marks, now);
    if (series && past) seed(series, past, history, this.method.season?.period, regressors);
    const time = observation.stamped ? continuing(series?.time, observation.time) : observation.time;
    if (series) record(series, { ...observation, time }, history, regressors);

    const samples = series?.samples;
    const comingOf = (name: string): number[] =>
      regressors.find((regressor) => regressor.name === name)?.coming.slice(1, 1 + this.method.horizon) ?? [];
    const window = series && series.samples >= this.warmup ? windowOn(series, history, comingOf) : undefined;
    return { samples, forecast: this.forecast({ window, series, sample: samples ?? 0 }, time, series) };
  }

  private async forecast(request: ArimaRequest, time: number, timed?: ArimaSeries): Promise<ArimaForecast | null> {
    const { requests } = this.queue;
    const learned = (timed && intervalOf(timed)) ?? ASSUMED_INTERVAL_MS;
    const intervalMs = this.limits.interval ? this.limits.interval * 1000 : learned;
    const result = request.window || requests.waiting ? await requests.push(request) : null;
    if (!result) return null;
    const { prediction, reused } = result;
    return {
      value: prediction.values[prediction.values.length - 1],
      timestamp: time + this.method.horizon * intervalMs,
      interval: intervalMs / 1000,
      ...prediction,
      ...(reused && { reused }),
    };
  }
}
