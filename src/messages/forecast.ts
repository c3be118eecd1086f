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
  /** Names the model that was used instead, if the requested model has no stable fit. */
  fallback?: string;
  /** The effect of one unit of each regressor. It is absent while they are not used. */
  coefficients?: Record<string, number>;
  /** The model of an earlier sample was used, because samples arrive faster than models can be fitted. */
  reused?: true;
}

export interface SeasonalForecast extends Forecast {
  /** The cycles that were found, in samples, shortest first. */
  periods: number[];
  /** This message's sample. An array has none. */
  observed?: { value: number; timestamp: number };
  /** What had been forecast for this sample, or `null` if nothing had. */
  expected: number | null;
  /** The usual value at this time of day. Unlike `expected`, it does not follow an incident. An array has none. */
  usual?: number;
  /** How unusual this sample is, from 0 to 1, and whether that is above the threshold of the node's Sensitivity. */
  score: number;
  unusual: boolean;
  /** How many of the first `values` have enough evidence to predict that a limit is reached. */
  trustedSteps: number;
  /** The topic of the whole message, if this series is one of its fields. */
  parentTopic?: string;
  /** The node's Limit, if it has one. */
  limit?: number;
  /** When the forecast first crosses the limit, or `null` if it does not within the trusted steps. */
  reaches: number | null;
}
