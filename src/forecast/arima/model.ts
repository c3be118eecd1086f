/** A fitted ARIMA model, and its forecast. */
import type { Prediction } from '../prediction';
import { Kalman } from './kalman';
import { difference } from './statistics';

export interface ArimaOrder {
  p: number;
  d: number;
  q: number;
}

export interface Model {
  /** The lag of each difference: [1, 1] for d = 2, [1, 24] for d = D = 1 with a season of 24. */
  lags: number[];
  ar: Float64Array;
  ma: Float64Array;
  /** Of the differenced series. */
  mean: number;
  /** In a seasonal model, whose `ar` and `ma` are products: its plain order, and how many coefficients were fitted. */
  order?: ArimaOrder;
  coefficients?: number;
}

/** The standard normal's 90th percentile. */
const Z_80 = 1.2815515655446004;

export function lagsOf(count: number, lag = 1): number[] {
  return Array<number>(count).fill(lag);
}

export function orderOf({ ar, lags, ma, order }: Model): ArimaOrder {
  return order ?? { p: ar.length, d: lags.filter((lag) => lag === 1).length, q: ma.length };
}

/** A model with no AR or MA part: a level, a random walk, a straight line or a repeating season. */
export function plainModel(lags: number[], mean: number): Model {
  return { lags, ar: new Float64Array(), ma: new Float64Array(), mean };
}

/** Forecasts with their 80 % bounds, given the variances of their errors. */
function bounded(values: number[], variances: ArrayLike<number>): Prediction {
  const bound = (sign: number): number[] => values.map((value, h) => value + sign * Z_80 * Math.sqrt(variances[h]));
  return { values, lower: bound(-1), upper: bound(1) };
}

/**
 * The next `horizon` values of `series`. The bounds allow for the shocks to come and for what a short series leaves
 * unknown about past ones, but not for error in the coefficients: like R's, they are narrow on few points.
 */
export function predict(model: Model, series: Float64Array, horizon: number): Prediction {
  const { lags, ar, ma, mean, coefficients = ar.length + ma.length } = model;
  const changes = difference(series, lags);
  const filter = new Kalman(ar.length, ma.length);
  filter.ar.set(ar);
  filter.ma.set(ma);
  filter.run(changes, mean);
  const shock = filter.squares / Math.max(1, changes.length - coefficients - (mean ? 1 : 0));
  const ahead = filter.extend(filter.state, horizon).map((value) => value + mean);

  // Each future prediction error is independent of the others, and moves the values from its own step on.
  const variances = new Float64Array(horizon);
  for (let step = 0; step < horizon; step++) {
    const effect = new Float64Array(horizon - step);
    effect[0] = filter.variance;
    effect.set(filter.extend(filter.gain, effect.length).subarray(0, effect.length - 1), 1);
    integrate(effect, lags);
    for (let h = 0; h < effect.length; h++) variances[step + h] += (shock * effect[h] ** 2) / filter.variance;
    filter.skip();
  }
  return bounded([...integrate(ahead, lags, series).subarray(0, horizon)], variances);
}

/** Undoes `difference` in place, for changes that continue `past`, or that start from rest. */
function integrate(changes: Float64Array, lags: number[], past?: Float64Array): Float64Array {
  const recent = past?.subarray(-lags.reduce((sum, lag) => sum + lag, 0));
  for (let level = lags.length - 1; level >= 0; level--) {
    const lag = lags[level];
    const before = recent && difference(recent, lags.slice(0, level)).subarray(-lag);
    for (let h = 0; h < changes.length; h++) changes[h] += h < lag ? (before?.[h] ?? 0) : changes[h - lag];
  }
  return changes;
}
