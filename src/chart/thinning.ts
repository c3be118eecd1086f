/** Makes room in a line without losing its peaks: of each stretch of time, the lowest and the highest point stay. */
import { isStepped, type Series } from './types';

type Values = Series['values'];

/** The share of its limit that a line may fill after thinning. The rest spreads the cost over the points to come. */
const FILL = 0.75;

/** The indexes, ascending, of the first and last value, and of each bucket's lowest, highest and first break. */
export function extremesOf(values: Values, bucketOf: (index: number) => number): number[] {
  const kept = new Set([0, values.length - 1]);
  for (let index = 0; index < values.length;) {
    const bucket = bucketOf(index);
    let [lowest, highest, gap] = [-1, -1, -1];
    do {
      const value = values[index];
      if (value === null) gap = gap < 0 ? index : gap;
      else {
        if (lowest < 0 || value < values[lowest]!) lowest = index;
        if (highest < 0 || value > values[highest]!) highest = index;
      }
    } while (++index < values.length && bucketOf(index) === bucket);
    kept.add(lowest).add(highest).add(gap);
  }
  kept.delete(-1);
  return [...kept].sort((a, b) => a - b);
}

/** For an experiment, which is seen whole: buckets of equal duration. */
export function thinEvenly(series: Series, limit: number): void {
  const { times } = series;
  const buckets = Math.floor(limit / 4);
  const duration = times[times.length - 1] - times[0] + 1;
  thin(series, limit, times.length, (index) => Math.floor((buckets * (times[index] - times[0])) / duration));
}

/**
 * For live data, which never ends: the newest half stays whole, and older buckets widen in proportion to their age. With
 * 2,000 points at 10 s, that is 3 hours whole, an hour to a bucket for yesterday, and two weeks for a year ago.
 */
export function thinByAge(series: Series, limit: number): void {
  const { times } = series;
  const older = times.length - Math.floor(limit / 2);
  const buckets = Math.floor(limit / 10);
  const logAge = (index: number): number => Math.log(times[times.length - 1] - times[index] + 1);
  const youngest = logAge(older - 1);
  const range = logAge(0) - youngest + 1e-9;
  thin(series, limit, older, (index) => Math.floor((buckets * (logAge(index) - youngest)) / range));
}

/** Thins the first `count` points. */
function thin(series: Series, limit: number, count: number, bucketOf: (index: number) => number): void {
  const { times, values } = series;
  const older = values.slice(0, count);
  // A stepped line looks the same with its changes alone.
  const changes = isStepped(series.role) ? changesOf(older) : undefined;
  const changesFit = changes && changes.length + values.length - count <= FILL * limit;
  const kept = changesFit ? changes : extremesOf(older, bucketOf);

  series.times = [...kept.map((index) => times[index]), ...times.slice(count)];
  series.values = [...kept.map((index) => values[index]), ...values.slice(count)];
  series.reducedUntil = times[count - 1];
}

function changesOf(values: Values): number[] {
  const isEnd = (index: number): boolean => index === values.length - 1 || values[index + 1] === null;
  return [...values.keys()].filter((index) => values[index] !== values[index - 1] || isEnd(index));
}
