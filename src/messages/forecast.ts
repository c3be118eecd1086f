/** `msg.forecast`, as `arima` and `forecast` both give it. */
export interface Forecast {
  /** The last of `values`, and its time. */
  value: number;
  timestamp: number;
  /** The seconds between `values`: the one at `index` is for `timestamp - (values.length - 1 - index) * interval * 1000`. */
  interval: number;
  values: number[];
  /** The 80 % band, with a bound for each of `values`. */
  lower: number[];
  upper: number[];
}

export interface ArimaForecast extends Forecast {
  order: { p: number; d: number; q: number };
  /** Says which model stood in, when the one asked for has no stable fit. */
  fallback?: string;
  /** The coefficients are those of an earlier sample, because samples are outrunning the fits. */
  reused?: true;
}

export interface SeasonalForecast extends Forecast {
  /** The cycles that were found, in samples, shortest first. */
  periods: number[];
  /** This message's value lies far outside what was forecast for it. */
  unusual: boolean;
  /** When the forecast first crosses the node's limit, or `null` if it does not within the horizon. */
  reaches: number | null;
}
