/** The values at which a series stops. */
import { clamp } from '../../values';
import type { Prediction } from '../prediction';
import { rangeOf } from '../statistics';

/** A series piles up at a bound: it is there this many times as often as at the nearest other value. */
const MIN_PILE_UP = 3;

export interface Bounds {
  min: number;
  max: number;
}

/** The lowest and highest values, where the series has stopped at them, as a battery does at 100 %. */
export function plateausOf(values: Float64Array): Bounds {
  const { lowest, highest } = rangeOf(values);
  return { min: isPlateau(values, lowest) ? lowest : -Infinity, max: isPlateau(values, highest) ? highest : Infinity };
}

/** The series must have come to the value, and have left it again. Otherwise it may only be a step on its way. */
function isPlateau(values: Float64Array, extreme: number): boolean {
  const others = values.filter((value) => value !== extreme && !Number.isNaN(value));
  const { lowest, highest } = rangeOf(others);
  const nearest = lowest > extreme ? lowest : highest;
  const count = (wanted: number): number => values.reduce((sum, value) => sum + Number(value === wanted), 0);
  const isOther = (value: number): boolean => Math.abs(value - extreme) > 0;
  const cameAndLeft =
    values.findIndex(isOther) < values.lastIndexOf(extreme) && values.findLastIndex(isOther) > values.indexOf(extreme);
  return cameAndLeft && count(extreme) >= MIN_PILE_UP * count(nearest);
}

export function within({ values, lower, upper }: Prediction, { min, max }: Bounds): Prediction {
  if (min === -Infinity && max === Infinity) return { values, lower, upper };
  const limited = (all: number[]): number[] => all.map((value) => clamp(value, min, max));
  return { values: limited(values), lower: limited(lower), upper: limited(upper) };
}
