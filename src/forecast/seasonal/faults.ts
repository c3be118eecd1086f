/**
 * Finds readings that are not measurements, such as the −127 of a thermometer with a loose wire. A fault is rare and has
 * no schedule. Its distance from the other values is larger than their spread.
 */
import { rangeOf, sorted } from '../statistics';
import { MAX_OUTLIER_SAMPLES } from './cleaning';
import { periodOf } from './recurrence';

/** The spread is measured on the distinct values, so an error code counts only once. This share is left out at each end. */
const TRIMMED_SHARE = 0.02;
/** A switch, or a sensor that has hardly moved, has no spread to judge by. */
const MIN_DISTINCT_VALUES = 5;
/** Values that take up more of the time than this are a state of the series, as zero is for a pump that is off. */
const MAX_FAULT_SHARE = 0.2;
/** A far value is accepted after this many exact repeats. Far values that differ from each other are accepted sooner. */
const MAX_STUCK_SAMPLES = 6;

export class FaultFilter {
  /** Values outside this range are far. */
  private low = -Infinity;
  private high = Infinity;
  /** The far values with which the series ends. */
  private run: number[] = [];

  /** Turns each fault in `values` into a gap, which is NaN. `calendar` is a day and a week in samples, if known. */
  constructor(values: Float64Array, calendar: number[]) {
    const known = [...values.keys()].filter((t) => !Number.isNaN(values[t]));
    const distinct = sorted(known.map((t) => values[t])).filter((value, at, all) => value !== all[at - 1]);
    if (distinct.length < MIN_DISTINCT_VALUES) return;
    const trimmed = Math.ceil(TRIMMED_SHARE * distinct.length);
    const [low, high] = [distinct[trimmed], distinct[distinct.length - 1 - trimmed]];
    [this.low, this.high] = [low - (high - low), high + (high - low)];

    this.removeFaults(values, known, (value) => value < this.low, calendar);
    this.removeFaults(values, known, (value) => value > this.high, calendar);
    // A far value that was accepted once is accepted again.
    const { lowest, highest } = rangeOf(values);
    if (lowest < this.low) this.low = lowest - (highest - lowest);
    if (highest > this.high) this.high = highest + (highest - lowest);
  }

  /** Classifies the next value. `lasting` means that the value is far, but has lasted too long to be a fault. */
  classify(value: number): 'ordinary' | 'fault' | 'lasting' {
    if (value >= this.low && value <= this.high) {
      this.run = [];
      return 'ordinary';
    }
    this.run.push(value);
    return mayBeFault(this.run) ? 'fault' : 'lasting';
  }

  private removeFaults(
    values: Float64Array,
    known: number[],
    isFar: (value: number) => boolean,
    calendar: number[],
  ): void {
    const runs: number[][] = [];
    for (const [at, t] of known.entries()) {
      if (!isFar(values[t])) continue;
      if (isFar(values[known[at - 1]])) runs[runs.length - 1].push(t);
      else runs.push([t]);
    }
    const starts = runs.map(([start]) => start);
    if (runs.flat().length > MAX_FAULT_SHARE * known.length || periodOf(starts, calendar)) return;

    if (runs.at(-1)?.at(-1) === known.at(-1)) {
      const ongoing = runs[runs.length - 1].map((t) => values[t]);
      if (mayBeFault(ongoing)) this.run = ongoing;
      else runs.pop();
    }
    for (const t of runs.flat()) values[t] = NaN;
  }
}

function mayBeFault(run: number[]): boolean {
  return (
    run.length <= MAX_OUTLIER_SAMPLES || (run.length <= MAX_STUCK_SAMPLES && run.every((value) => value === run[0]))
  );
}
