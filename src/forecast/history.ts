/** The recent values of one series, evenly spaced as ARIMA assumes. Plain data, so that it can be saved as it is. */

export interface History {
  /** Only ever appended to, or replaced by a new array: a `Window` on it stays valid without a copy. */
  values: number[];
  /** How many samples it has had since it started. Values that fill a gap do not count. */
  samples: number;
  /** The time of the last sample, and the last few intervals between samples, in milliseconds. */
  time?: number;
  intervals: number[];
}

export interface Window {
  source: number[];
  from: number;
  to: number;
}

const INTERVALS_KEPT = 9;
/** Below this, an interval says more about the delivery of messages than about the sampling. */
const SHORTEST_STEP_MS = 500;

export function emptyHistory(): History {
  return { values: [], samples: 0, intervals: [] };
}

export function seed(history: History, values: number[], limit: number): void {
  Object.assign(history, { values: values.slice(-limit), samples: values.length, time: undefined });
}

/**
 * Appends a sample. When its own timestamp (`stamped`) shows that a regular series has missed some, they are filled in
 * on a straight line, which keeps the slope and the season's phase. A gap longer than the history starts it again.
 */
export function record(history: History, value: number, time: number, stamped: boolean, limit: number): void {
  const interval = time - (history.time ?? time);
  const missed = stamped ? missedIn(interval, history) : 0;
  if (missed > Math.min(history.values.length, limit)) seed(history, [], limit);
  const { values, intervals } = history;
  const last = values.at(-1);
  for (let i = 1; last !== undefined && i <= missed; i++) values.push(last + ((value - last) * i) / (missed + 1));
  if (values.push(value) >= 2 * limit) history.values = values.slice(-limit);
  if (interval > 0 && intervals.push(interval) > INTERVALS_KEPT) intervals.shift();
  history.time = time;
  history.samples++;
}

/** The median interval between samples, once there has been one. */
export function stepOf({ intervals }: History): number | undefined {
  return intervals.toSorted((a, b) => a - b)[(intervals.length - 1) >> 1];
}

export function windowOn(source: number[], limit = Infinity): Window {
  return { source, from: Math.max(0, source.length - limit), to: source.length };
}

function missedIn(interval: number, history: History): number {
  const step = stepOf(history) ?? 0;
  const regular = history.intervals.filter((other) => Math.abs(other - step) <= step / 5).length;
  if (step < SHORTEST_STEP_MS || regular < Math.max(3, 0.6 * history.intervals.length)) return 0;
  // A sample that is merely late, by up to three quarters of a step, has missed nothing.
  return Math.max(0, Math.floor(interval / step - 0.75));
}
