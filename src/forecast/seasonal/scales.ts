/** A series as it is and as its logarithms, on which a cycle that grows with the level is steady. */
import { mean, rangeOf } from '../statistics';
import type { Predictor } from './predictor';
import { Track } from './track';

/** Logarithms are taken of the values raised to at least this share of their mean, so that a zero has one. */
const LOWEST_SHARE = 0.05;
/** A series whose highest value is less than this many times its lowest looks the same on both scales. */
const MIN_RATIO = 1.1;

export class Scale {
  readonly track: Track;

  /** With `lift`, the scale is that of log(value + lift). */
  constructor(
    private readonly lift: number | undefined,
    values: Float64Array,
    room = 0,
  ) {
    this.track = new Track(lift === undefined ? values : values.map((value) => this.transform(value)), room);
  }

  static suiting(values: Float64Array): Scale[] {
    const { lowest, highest } = rangeOf(values);
    const plain = new Scale(undefined, values);
    if (lowest < 0 || highest <= MIN_RATIO * lowest) return [plain];
    return [plain, new Scale(Math.max(0, LOWEST_SHARE * mean(values) - lowest) + 1e-3 * mean(values), values)];
  }

  get logarithmic(): boolean {
    return this.lift !== undefined;
  }

  /** The same scale for other values. */
  of(values: Float64Array, room: number): Scale {
    return new Scale(this.lift, values, room);
  }

  push(value: number): void {
    this.track.push(this.transform(value));
  }

  /** Runs a predictor, and turns its rows back into the series' unit. */
  predict(predictor: Predictor, origin: number, rows: Float64Array[]): void {
    const { lift } = this;
    predictor.predict(this.track, origin, rows);
    if (lift === undefined) return;
    for (let variant = 0; variant < predictor.variants; variant++) {
      const row = rows[variant];
      for (let step = 0; step < row.length; step++) row[step] = Math.exp(row[step]) - lift;
    }
  }

  private transform(value: number): number {
    return this.lift === undefined ? value : Math.log(Math.max(value, 0) + this.lift);
  }
}
