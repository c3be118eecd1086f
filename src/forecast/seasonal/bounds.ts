/** The values at which a series stops. */
import { clamp } from '../../values';
import type { Prediction } from '../prediction';
import { rangeOf } from '../statistics';

/** A value is a bound if it occurs this many times as often as the nearest other value. */
const MIN_PLATEAU_RATIO = 3;
/** A series whose maximum is 100 is a percentage, if it has reached 100 at least twice. */
const FULL_PERCENT = 100;
const MIN_FULL_READINGS = 2;

export interface Bounds {
  min: number;
  max: number;
}

/** The bounds that a series has shown. A bound is dropped when a reading passes it. */
export class ObservedBounds {
  private readonly plateaus: Bounds;
  private readonly seen = { min: Infinity, max: -Infinity };
  private hasFallen = false;
  private fullReadings = 0;

  /** `values` is NaN in gaps. */
  constructor(values: Float64Array) {
    const { lowest, highest } = rangeOf(values);
    this.plateaus = {
      min: isPlateau(values, lowest) ? lowest : -Infinity,
      max: isPlateau(values, highest) ? highest : Infinity,
    };
    for (const value of values) if (!Number.isNaN(value)) this.add(value);
  }

  get bounds(): Bounds {
    const { plateaus, seen } = this;
    const onlyRises = !this.hasFallen && seen.max > seen.min;
    return { min: onlyRises ? seen.max : plateaus.min, max: Math.min(this.fullScale, plateaus.max) };
  }

  get range(): Bounds {
    return { ...this.seen };
  }

  /** 100 for a percentage, and otherwise no bound. */
  get fullScale(): number {
    const { min, max } = this.seen;
    return min >= 0 && max === FULL_PERCENT && this.fullReadings >= MIN_FULL_READINGS ? FULL_PERCENT : Infinity;
  }

  add(value: number): void {
    const { plateaus, seen } = this;
    if (value < plateaus.min) plateaus.min = -Infinity;
    if (value > plateaus.max) plateaus.max = Infinity;
    this.hasFallen ||= value < seen.max;
    if (value === FULL_PERCENT) this.fullReadings++;
    seen.min = Math.min(seen.min, value);
    seen.max = Math.max(seen.max, value);
  }
}

/** The series must have reached the value and left it again. Otherwise the value may be only one step of a trend. */
function isPlateau(values: Float64Array, extreme: number): boolean {
  const others = values.filter((value) => value !== extreme && !Number.isNaN(value));
  const { lowest, highest } = rangeOf(others);
  const nearest = lowest > extreme ? lowest : highest;
  const count = (wanted: number): number => values.reduce((sum, value) => sum + Number(value === wanted), 0);
  const isOther = (value: number): boolean => Math.abs(value - extreme) > 0;
  const cameAndLeft =
    values.findIndex(isOther) < values.lastIndexOf(extreme) && values.findLastIndex(isOther) > values.indexOf(extreme);
  return cameAndLeft && count(extreme) >= MIN_PLATEAU_RATIO * count(nearest);
}

export function within({ values, lower, upper }: Prediction, { min, max }: Bounds): Prediction {
  if (min === -Infinity && max === Infinity) return { values, lower, upper };
  const limited = (all: number[]): number[] => all.map((value) => clamp(value, min, max));
  return { values: limited(values), lower: limited(lower), upper: limited(upper) };
}
