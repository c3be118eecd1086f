/** Evenly spaced values with their running sums, so that the mean of any stretch takes two look-ups. */
export class Track {
  length = 0;
  readonly values: Float64Array;
  private readonly sums: Float64Array;
  /** The sums are of differences from this, which keeps them exact on a series such as a count of bytes. */
  private readonly offset: number;

  /** `room` is for values to come. */
  constructor(values: Float64Array, room = 0) {
    this.values = new Float64Array(values.length + room);
    this.sums = new Float64Array(values.length + room + 1);
    this.offset = values[values.length - 1];
    for (let t = 0; t < values.length; t++) this.push(values[t]);
  }

  push(value: number): void {
    this.values[this.length] = value;
    this.sums[this.length + 1] = this.sums[this.length] + (value - this.offset);
    this.length++;
  }

  /** The mean of the values from `from` up to, but not including, `to`. A negative `from` counts as 0. */
  mean(from: number, to: number): number {
    const start = from > 0 ? from : 0;
    return to - start === 1 ? this.values[start] : this.offset + (this.sums[to] - this.sums[start]) / (to - start);
  }
}
