/** When a forecast comes to a limit, if there is enough evidence that it will. */
import type { Forecast } from '../messages';

export type CrossingSide = 'above' | 'below';

/** As a share of the distance to the limit. A line that ends on the limit reaches it, whatever the rounding. */
const ROUNDING = 1e-9;

/**
 * The time of the first value at or past `limit`, or `null`. Only the forecast's `trustedSteps` count. The move must also
 * be significant: at one of those steps, the whole band must be closer to the limit than the forecast's first value is.
 */
export function crossingOf(
  forecast: Forecast & { trustedSteps?: number },
  limit: number,
  side: CrossingSide,
): number | null {
  const { values, timestamp, interval, trustedSteps = values.length } = forecast;
  const [sign, nearEdge] = side === 'above' ? [1, forecast.lower] : [-1, forecast.upper];
  const rounding = ROUNDING * Math.abs(limit - values[0]);
  const crossing = values.findIndex((value) => sign * (value - limit) >= -rounding);
  if (crossing < 0 || crossing >= trustedSteps) return null;
  const isSure = crossing === 0 || nearEdge.slice(0, trustedSteps).some((edge) => sign * (edge - values[0]) > 0);
  return isSure ? timestamp - Math.round((values.length - 1 - crossing) * interval * 1000) : null;
}
