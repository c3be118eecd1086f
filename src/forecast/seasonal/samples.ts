/** A series' samples in order of time. Everything else about a series can be calculated from them. */
import type { SampleColumns } from '../../messages/series';

export class Samples {
  length = 0;
  private columns: SampleColumns;

  constructor(columns: SampleColumns = { times: new Float64Array(), values: new Float64Array() }) {
    this.columns = columns;
    this.length = columns.values.length;
  }

  get times(): Float64Array {
    return this.columns.times.subarray(0, this.length);
  }

  get values(): Float64Array {
    return this.columns.values.subarray(0, this.length);
  }

  /** NaN if the latest has no time, or there is none. */
  get latestTime(): number {
    return this.columns.times[this.length - 1] ?? NaN;
  }

  /** How many samples come before one at this time: all that are no later. */
  placeOf(time: number): number {
    let at = this.length;
    while (at > 0 && this.columns.times[at - 1] > time) at--;
    return at;
  }

  insert(at: number, time: number, value: number): void {
    if (this.length === this.columns.times.length) {
      this.reallocate(0, Math.ceil(1.25 * this.length) + 16);
    }
    const { times, values } = this.columns;
    if (at < this.length) for (const column of [times, values]) column.copyWithin(at + 1, at, this.length);
    times[at] = time;
    values[at] = value;
    this.length++;
  }

  /** Drops the oldest samples if there are more than `max`. It drops an extra tenth, so that this happens seldom. */
  limit(max: number): void {
    if (this.length > max) this.reallocate(this.length - Math.ceil(0.9 * max), max + 1);
  }

  private reallocate(from: number, size: number): void {
    const columns = { times: new Float64Array(size), values: new Float64Array(size) };
    columns.times.set(this.times.subarray(from));
    columns.values.set(this.values.subarray(from));
    this.columns = columns;
    this.length -= from;
  }
}
