/** Seasonal orders, fitted by the `arima` package. Only what it is known to get right reaches it. */
import ARIMA from 'arima';
import { autoArima } from '../auto-arima';
import type { Season } from '../method';
import { bounded, lagsOf, orderOf, plainModel, predict, type Order, type Prediction } from '../model';
import { difference, isConstant, mean } from '../statistics';

/** The package stays broken after a series of about 8,500 values, so it is given the latest of them only. */
const LONGEST_SERIES = 5000;
const BFGS = 5;

export function forecastSeasonal(
  all: Float64Array,
  given: Order | undefined,
  season: Season,
  drift: boolean,
  horizon: number,
): Prediction & { order: Order } {
  const series = all.subarray(-LONGEST_SERIES);
  const seasonalLags = lagsOf(season.d, season.period);
  const order = given ?? orderOf(autoArima(difference(series, [season.period])));
  const lags = [...lagsOf(order.d), ...seasonalLags];
  const changes = difference(series, lags);
  const coefficients = order.p + order.q + season.p + season.q;
  const trend = drift && lags.length === 1;

  // With no coefficient to fit the package returns uninitialised memory, and with nothing to fit them to, NaN.
  const exact = isConstant(changes, series);
  if (exact || !coefficients) {
    return { ...predict(plainModel(lags, exact || trend || !lags.length ? mean(changes) : 0), series, horizon), order };
  }
  // It has no drift, so a straight line is taken out and put back.
  const slope = trend ? mean(changes) / lags[0] : 0;
  const shape = { ...order, P: season.p, D: season.d, Q: season.q, s: season.period };
  const model = new ARIMA({ ...shape, optimizer: BFGS });
  try {
    const [values, variances] = model.train(Array.from(series, (value, t) => value - slope * t)).predict(horizon);
    if (![...values, ...variances].every(Number.isFinite) || variances.some((variance) => variance < 0)) {
      throw new Error('This seasonal order cannot be fitted to the series: try a lower one');
    }
    const freedom = Math.max(1, changes.length - coefficients - Number(trend || !lags.length));
    const prediction = bounded(
      values.map((value, h) => value + slope * (series.length + h)),
      variances.map((variance) => (variance * changes.length) / freedom),
    );
    return { ...prediction, order };
  } finally {
    model.destroy();
  }
}
