import ARIMA from 'arima';
import { bounded, type Order, type Prediction } from '../model';
import type { Season } from '../method';

export function predictSeasonal(series: Float64Array, order: Order, season: Season, horizon: number): Prediction {
  const model = new ARIMA({ ...order, P: season.p, D: season.d, Q: season.q, s: season.period, optimizer: 5 });
  try {
    const [values, variances] = model.train([...series]).predict(horizon);
    return bounded(values, variances);
  } finally {
    model.destroy();
  }
}
