/**
 * Finds readings that are no measurements, such as the −127 of a thermometer with a loose wire. A fault lies further
 * from a series' other values than those are spread, is rare, and keeps no schedule.
 */
import { rangeOf, sorted } from '../statistics';
import { MAX_OUTLIER_SAMPLES } from './cleaning';
import { periodOf } from './recurrence';

/** The spread is that of the distinct values, so a code counts once however long it lasts. This share at each end is left out. */
const TRIMMED_SHARE = 0.02;
/** A switch, or a sensor that has hardly moved, has no spread to judge by. */
const MIN_DISTINCT_VALUES = 5;
/** Values that take up more of the time than this are a state of the series, as zero is for a pump that is off. */
const MAX_FAULT_SHARE = 0.2;
/** A far value that is still going on is believed after this many exact repeats. Real measurements differ from each other. */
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
    // A far value that was believed once is believed again.
    const { lowest, highest } = rangeOf(values);
    if (lowest < this.low) this.low = lowest - (highest - lowest);
    if (highest > this.high) this.high = highest + (highest - lowest);
  }

  /** Judges the next value. One that is `lasting` is far, but has gone on too long to be a fault. */
  judge(value: number): 'ordinary' | 'fault' | 'lasting' {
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
