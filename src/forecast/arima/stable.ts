/** Forecasts with the requested method. If that has no stable fit, it uses the nearest simpler method that has one. */
import type { ArimaForecast } from '../../messages';
import type { Prediction } from '../prediction';
import { rangeOf } from '../statistics';
import { autoArima, fixedArima } from './auto-arima';
import type { ArimaMethod } from './method';
import { lagsOf, orderOf, plainModel, predict, type Model } from './model';
import { seasonalArima } from './seasonal-order';
import { difference } from './statistics';

/**
 * A stationary process stays near the range that it has shown. A model is unstable if it forecasts changes further from
 * its mean than this many times the furthest so far. A sound fit to a short, accelerating series stays under 3.
 */
const FURTHEST_CHANGE = 10;

export interface StableFit {
  model: Model;
  fallback?: string;
}

export type ArimaPrediction = Prediction & Pick<ArimaForecast, 'order' | 'fallback' | 'coefficients'>;

/** `earlier` is a fit to use in place of a new one, for as long as it stays stable. */
export function stableArima(
  series: Float64Array,
  method: ArimaMethod,
  earlier?: StableFit,
): { fit: StableFit; prediction: ArimaPrediction } {
  const stable = (fit: StableFit): ArimaPrediction | undefined => {
    const prediction = { ...predict(fit.model, series, method.horizon), order: orderOf(fit.model) };
    if (!isStable(fit.model, series, prediction)) return undefined;
    return fit.fallback ? { ...prediction, fallback: fit.fallback } : prediction;
  };
  for (const fit of fitsFor(series, method, earlier)) {
    const prediction = stable(fit);
    if (prediction) return { fit, prediction };
  }
  throw new Error('Scale the values down: they are too large to forecast');
}

/** Yields models from the requested one to the simplest. Each is fitted only if the previous model was rejected. */
function* fitsFor(
  series: Float64Array,
  { order, season, drift }: ArimaMethod,
  earlier?: StableFit,
): Generator<StableFit> {
  if (earlier) yield earlier;
  const fallback = (model: Model, seasonal = ''): StableFit => {
    const { p, d, q } = orderOf(model);
    return { model, fallback: `ARIMA(${p},${d},${q})${seasonal}` };
  };

  if (!season) {
    const asked = order ? fixedArima(series, order, drift) : autoArima(series);
    if (asked) yield { model: asked };
    if (order) yield fallback(autoArima(series));
    yield fallback(plainModel(lagsOf(1), 0));
    return;
  }
  const differenced = (): Model => autoArima(difference(series, [season.period]));
  const asked = seasonalArima(series, order ?? orderOf(differenced()), season, drift);
  if (asked) yield { model: asked };
  const automatic = differenced();
  yield fallback({ ...automatic, lags: [...automatic.lags, season.period] }, '(0,1,0)');
  yield fallback(plainModel([season.period], 0), '(0,1,0)');
}

function isStable({ lags, mean }: Model, series: Float64Array, { values, lower, upper }: Prediction): boolean {
  if (![values, lower, upper].every((all) => all.every(Number.isFinite))) return false;
  const whole = new Float64Array(series.length + values.length);
  whole.set(series);
  whole.set(values, series.length);
  const changes = difference(whole, lags);
  const furthest = (some: Float64Array, from: number): number => {
    const { lowest, highest } = rangeOf(some);
    return Math.max(highest - from, from - lowest);
  };
  const rounding = 1e-9 * furthest(series, 0);
  const past = furthest(changes.subarray(0, -values.length), mean);
  return furthest(changes.subarray(-values.length), mean) <= FURTHEST_CHANGE * past + rounding;
}
