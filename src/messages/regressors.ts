/**
 * Reads `msg.regressors`: other series that explain the one that is forecast, by name. Each is a number or an array. It
 * has a value for each of the message's own values, its history first, and then for as many steps ahead as are known.
 */
import { describe, isRecord } from '../values';
import type { Message } from './message';
import { readSeries } from './series';

/** The `arima` package takes a limited number of values. With more regressors, each would get too few rows. */
const MAX_REGRESSORS = 8;

export interface Regressor {
  name: string;
  /** For each value of the history or the array, in the order of their times. NaN is a gap. */
  past: Float64Array;
  /** From the message's sample on, or for an array from the first step of the forecast on. */
  coming: number[];
}

/** `past` is the message's history or array as it was given, after `readSeries` has accepted it. */
export function readRegressors({ regressors }: Message, past: unknown[] = []): Regressor[] {
  if (regressors == null) return [];
  if (!isRecord(regressors)) {
    throw new Error(`msg.regressors must be an object such as { outdoor: 4.5 }, but is ${describe(regressors)}`);
  }
  const names = Object.keys(regressors).sort();
  if (names.length > MAX_REGRESSORS) {
    throw new Error(`msg.regressors has ${names.length} series; the limit is ${MAX_REGRESSORS}`);
  }
  const isTimed = past.some(isRecord);
  return names.map((name) => {
    const where = `msg.regressors.${name}`;
    const given = regressors[name];
    const all: unknown[] = Array.isArray(given) ? given : [given];
    if (all.length < past.length) {
      throw new Error(`${where} must have a value for each of the ${past.length} past values, but has ${all.length}`);
    }
    if (all.some(isRecord)) throw new Error(`${where} must be a number or an array of numbers`);
    // Rows with times are put in order, and a regressor's values must move with them.
    const rows = past.map((row, at) => (isTimed ? isRecord(row) && { ...row, value: all[at] } : all[at]));
    // `readSeries` refuses an array that has only gaps, so a number is put first and removed again.
    const coming = readSeries([0, ...all.slice(past.length)], where).values.subarray(1);
    return { name, past: readSeries(isTimed ? rows.filter(Boolean) : rows, where).values, coming: [...coming] };
  });
}
