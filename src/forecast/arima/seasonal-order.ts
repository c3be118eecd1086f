/** Fits ARIMA(p,d,q)(P,D,Q) by exact maximum likelihood, as one ARMA process with the two parts multiplied out. */
import { mean } from '../statistics';
import { likelihoodOf, meanScaleOf } from './fit';
import { Kalman } from './kalman';
import type { Season } from './method';
import { differenced, minimise } from './minimise';
import { lagsOf, plainModel, type Model, type ArimaOrder } from './model';
import { fromPartials, invertible } from './polynomial';
import { difference, isConstant } from './statistics';

/** A fit's time grows with the series' length times the season's, so a short season is fitted to this many values. */
const MAX_FITTED_LENGTH = 5000;
const MIN_CYCLES = 4;

/** `undefined` if the likelihood has no maximum that the search can find. Each AR part is stationary by construction. */
export function seasonalArima(
  series: Float64Array,
  order: ArimaOrder,
  season: Season,
  drift: boolean,
): Model | undefined {
  const lags = [...lagsOf(order.d), ...lagsOf(season.d, season.period)];
  const recent = series.subarray(-Math.max(MAX_FITTED_LENGTH, MIN_CYCLES * season.period));
  const changes = difference(recent, lags);
  const exact = isConstant(changes, recent);
  const constant = exact || !lags.length || (drift && lags.length === 1);
  const centre = constant ? mean(changes) : 0;
  const coefficients = order.p + order.q + season.p + season.q;
  if (exact || !coefficients) return { ...plainModel(lags, centre), order };

  const meanScale = meanScaleOf(changes);
  const levelAt = (point: Float64Array): number => (constant ? centre + point[coefficients] * meanScale : 0);
  const filter = new Kalman(order.p + season.p * season.period, order.q + season.q * season.period);
  const expand = (point: Float64Array, toMa = (part: Float64Array): Float64Array => part): void => {
    let next = 0;
    const [ar, seasonalAr, ma, seasonalMa] = [order.p, season.p, order.q, season.q].map((count) =>
      point.slice(next, (next += count)),
    );
    multiply(stationary(ar), stationary(seasonalAr), season.period, -1, filter.ar);
    multiply(toMa(ma), toMa(seasonalMa), season.period, 1, filter.ma);
  };
  const objective = differenced((point) => {
    expand(point);
    return likelihoodOf(filter, changes, levelAt(point));
  });

  const { point, value } = minimise(objective, new Float64Array(coefficients + Number(constant)));
  const level = levelAt(point);
  expand(point, invertible);
  if (!Number.isFinite(value + likelihoodOf(filter, changes, level))) return undefined;
  return { lags, ar: filter.ar, ma: filter.ma, mean: level, order, coefficients };
}

/** The AR coefficients whose partial autocorrelations have these arctanh. */
function stationary(free: Float64Array): Float64Array {
  const ar = free.map(Math.tanh);
  fromPartials(ar);
  return ar;
}

/** Writes the coefficients of (1 + sign × Σ aᵢ zⁱ)(1 + sign × Σ bⱼ z^(j × period)), in the same form. */
function multiply(
  plain: Float64Array,
  seasonal: Float64Array,
  period: number,
  sign: 1 | -1,
  product: Float64Array,
): void {
  product.fill(0).set(plain);
  for (let j = 0; j < seasonal.length; j++) {
    const lag = (j + 1) * period;
    product[lag - 1] += seasonal[j];
    for (let i = 0; i < plain.length; i++) product[lag + i] += sign * seasonal[j] * plain[i];
  }
}
