/** A moving average of one signal, and the range in which that average has been so far. */
import * as v from 'valibot';
import { finite } from '../schemas';

/**
 * An average's range is used after this many spans plus this many samples. Without the samples, hourly noise raised early
 * alarms.
 */
const WARM_UP = { spans: 3, samples: 72 };

const boundsSchema = v.nullable(v.tuple([finite, finite]));

export const knownRangeSchema = v.object({
  count: finite,
  average: finite,
  known: boundsSchema,
  previous: boundsSchema,
  current: boundsSchema,
});
export type KnownRangeState = v.InferOutput<typeof knownRangeSchema>;

/**
 * Samples come in blocks, and a block joins the range only after the next block has ended. Without this wait, a steady
 * drift would move the range with it, one small step at a time, and would never leave it.
 */
export class KnownRange {
  private readonly data: KnownRangeState;

  /** The average follows about `span` samples. A `symmetric` range reaches equally far on both sides of 0. */
  constructor(
    private readonly span: number,
    private readonly symmetric: boolean,
    saved: KnownRangeState = { count: 0, average: 0, known: null, previous: null, current: null },
  ) {
    this.data = structuredClone(saved);
  }

  add(value: number): void {
    const { data } = this;
    data.average += (value - data.average) * Math.max(2 / (this.span + 1), 1 / ++data.count);
    data.current ??= [data.average, data.average];
    data.current[0] = Math.min(data.current[0], this.symmetric ? -Math.abs(data.average) : data.average);
    data.current[1] = Math.max(data.current[1], this.symmetric ? Math.abs(data.average) : data.average);
  }

  /** How far the average is outside the range. It is 0 inside the range, and while there have been too few samples. */
  excess(): number {
    const { known, average, count } = this.data;
    const isWarm = this.span === 1 || count > WARM_UP.spans * this.span + WARM_UP.samples;
    return known && isWarm ? Math.max(0, average - known[1], known[0] - average) : 0;
  }

  width(): number {
    const { known } = this.data;
    return known ? known[1] - known[0] : 0;
  }

  /** The range shrinks towards `mean` by the factor `fading`, and grows by at most `maxGrowth` widths on each side. */
  endBlock(mean: number, fading: number, maxGrowth: number): void {
    const { data } = this;
    if (data.known && data.previous) {
      const centre = this.symmetric ? 0 : mean;
      const [low, high] = data.known.map((bound) => centre + fading * (bound - centre));
      const reach = high > low ? maxGrowth * (high - low) : Infinity;
      data.known = [
        Math.min(low, Math.max(data.previous[0], low - reach)),
        Math.max(high, Math.min(data.previous[1], high + reach)),
      ];
    }
    data.known ??= data.previous;
    [data.previous, data.current] = [data.current, null];
  }

  state(): KnownRangeState {
    return structuredClone(this.data);
  }
}
