/**
 * Regression with ARIMA errors: y(t) = Σ β x(t) + e(t), where e is an ARIMA process. The `arima` package estimates β
 * together with the process. The errors are then forecast as any series is, and so pass the same stability check.
 */
import Arima from 'arima';
import { mean } from '../statistics';
import type { ArimaMethod } from './method';
import { lagsOf, type ArimaOrder } from './model';
import { stableArima, type ArimaPrediction, type StableFit } from './stable';
import { difference } from './statistics';

/** The package copies its input to a stack of 8,192 numbers, and stays broken once that has overflowed. */
const MAX_PACKAGE_VALUES = 6000;
/** With fewer rows for each regressor, the coefficients are mostly chance. The package needs ten rows in any case. */
const MIN_ROWS_PER_REGRESSOR = 10;
/** Higher orders make the package slow, and hardly change β. */
const MAX_PACKAGE_ORDER = 3;
/** Conditional least squares. The package's default method gives wrong coefficients for some orders, and says nothing. */
const CONDITIONAL_SUM_OF_SQUARES = 2;
/** The order for which the package is most reliable. Its difference keeps two drifting series from seeming related. */
const PLAIN_ORDER: ArimaOrder = { p: 1, d: 1, q: 0 };

export interface RegressorColumn {
  name: string;
  /** A value for each of the series', and then for each step of the forecast. */
  values: Float64Array;
}

export interface RegressionFit extends StableFit {
  /** By the name of the regressor. It is absent if the series is forecast without them. */
  coefficients?: Record<string, number>;
}

interface Fitted {
  fit: RegressionFit;
  prediction: ArimaPrediction;
}

/** `earlier` is a fit to use in place of a new one, for as long as it stays stable. */
export function regressionArima(
  series: Float64Array,
  regressors: RegressorColumn[],
  method: ArimaMethod,
  earlier?: RegressionFit,
): Fitted {
  if (!regressors.length) return stableArima(series, method, earlier);
  const known = earlier?.coefficients;
  if (known && regressors.every(({ name }) => name in known)) {
    return withCoefficients(series, regressors, known, method, earlier);
  }

  const fitFor = (order: ArimaOrder): Fitted | undefined => {
    const coefficients = estimate(series, regressors, order, method);
    return coefficients && withCoefficients(series, regressors, coefficients, method);
  };
  const plain = fitFor(PLAIN_ORDER);
  const asked = plain && fitFor(method.order ?? plain.prediction.order);
  const without = stableArima(series, method);
  // The package does not tell when it has failed. Wrong coefficients leave larger errors than other coefficients or none.
  const [best] = [asked, plain].filter((fitted) => fitted !== undefined).sort((a, b) => errorOf(a) - errorOf(b));
  return best && errorOf(best) <= errorOf(without) ? best : without;
}

function errorOf({ prediction: { lower, upper } }: Fitted): number {
  return upper[0] - lower[0];
}

/** Takes the regressors' effect out of the series, forecasts the rest, and adds their coming effect. */
function withCoefficients(
  series: Float64Array,
  regressors: RegressorColumn[],
  coefficients: Record<string, number>,
  method: ArimaMethod,
  earlier?: RegressionFit,
): Fitted {
  const effectAt = (t: number): number =>
    regressors.reduce((sum, { name, values }) => sum + coefficients[name] * values[t], 0);
  const errors = series.map((value, t) => value - effectAt(t));
  const { fit, prediction } = stableArima(errors, method, earlier);
  const added = (all: number[]): number[] => all.map((value, step) => value + effectAt(series.length + step));
  const [values, lower, upper] = [prediction.values, prediction.lower, prediction.upper].map(added);
  return {
    fit: fit === earlier ? earlier : { ...fit, coefficients },
    prediction: { ...prediction, values, lower, upper, coefficients },
  };
}

/** β for this order, if there are enough rows. A regressor that has not changed gets 0. */
function estimate(
  series: Float64Array,
  regressors: RegressorColumn[],
  order: ArimaOrder,
  { season }: ArimaMethod,
): Record<string, number> | undefined {
  // The package's forecasts explode when it takes the differences itself.
  const lags = [...lagsOf(order.d), ...(season ? lagsOf(season.d, season.period) : [])];
  const maxRows = Math.floor(MAX_PACKAGE_VALUES / (1 + regressors.length));
  const prepared = (values: Float64Array): Standardised =>
    standardised(difference(values.subarray(0, series.length), lags).subarray(-maxRows));
  const target = prepared(series);
  const columns = regressors.map(({ name, values }) => ({ name, ...prepared(values) }));
  const varying = columns.filter(({ deviation }) => deviation > 0);
  if (!target.deviation || !varying.length || target.values.length < MIN_ROWS_PER_REGRESSOR * varying.length) {
    return undefined;
  }

  const rows = target.values.map((_, t) => varying.map(({ values }) => values[t]));
  const slopes = slopesByPackage(target.values, rows, order);
  if (!slopes.every(Number.isFinite)) return undefined;
  const coefficientOf = (column: (typeof columns)[number]): number =>
    column.deviation ? (slopes[varying.indexOf(column)] * target.deviation) / column.deviation : 0;
  return Object.fromEntries(columns.map((column) => [column.name, coefficientOf(column)]));
}

/** The package does not give its coefficients, but its forecast is linear in each regressor. */
function slopesByPackage(target: number[], rows: number[][], order: ArimaOrder): number[] {
  // With p = q = 0, it returns memory that it has not written.
  const [p, q] = [order.q ? order.p : order.p || 1, order.q].map((count) => Math.min(count, MAX_PACKAGE_ORDER));
  const model = new Arima({ p, d: 0, q, method: CONDITIONAL_SUM_OF_SQUARES, transpose: true });
  try {
    model.fit(target, rows);
    const forecastFor = (row: number[]): number => model.predict(1, [row])[0][0];
    const zeros = rows[0].map(() => 0);
    return zeros.map((_, at) => forecastFor(zeros.with(at, 1)) - forecastFor(zeros));
  } finally {
    model.destroy();
  }
}

interface Standardised {
  values: number[];
  deviation: number;
}

/** The package's optimiser expects numbers near 1. Values that differ only by rounding have no deviation. */
function standardised(values: Float64Array): Standardised {
  const centre = mean(values);
  const spread = Math.sqrt(mean(values.map((value) => (value - centre) ** 2)));
  const deviation = spread > 1e-9 * Math.abs(centre) ? spread : 0;
  return { values: Array.from(values, (value) => (value - centre) / deviation), deviation };
}
