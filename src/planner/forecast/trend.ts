/** A straight line through recent values, by least squares with fading weights. The present is t = 0. */
import * as v from 'valibot';
import { finite } from '../../schemas';

/** The weighted sums of 1, t, t², y, t·y and y². */
export const trendSchema = v.object({ weight: finite, t: finite, tt: finite, y: finite, ty: finite, yy: finite });
export type Trend = v.InferOutput<typeof trendSchema>;

export function newTrend(): Trend {
  return { weight: 0, t: 0, tt: 0, y: 0, ty: 0, yy: 0 };
}

/** Moves the time on by `elapsed`, and adds a value. The unit of time is the time constant of the fading. */
export function extend(sums: Trend, elapsed: number, value: number): void {
  const kept = Math.exp(-elapsed);
  sums.tt = kept * (sums.tt - 2 * elapsed * sums.t + elapsed ** 2 * sums.weight);
  sums.ty = kept * (sums.ty - elapsed * sums.y);
  sums.t = kept * (sums.t - elapsed * sums.weight);
  sums.weight = kept * sums.weight + 1;
  sums.y = kept * sums.y + value;
  sums.yy = kept * sums.yy + value ** 2;
}

/** The line at t = 1, and the share of the variance that it explains. */
export function project({ weight, t, tt, y, ty, yy }: Trend): { value: number; fit: number } {
  const [meanT, meanY] = [t / weight, y / weight];
  const [varianceT, varianceY] = [tt / weight - meanT ** 2, yy / weight - meanY ** 2];
  if (varianceT < 1e-9 || varianceY < 1e-9) return { value: meanY, fit: 0 };
  const slope = (ty / weight - meanT * meanY) / varianceT;
  return { value: meanY + slope * (1 - meanT), fit: Math.min(1, (slope ** 2 * varianceT) / varianceY) };
}
