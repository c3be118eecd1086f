/** A moving average of one signal, and the range in which that average has been so far. */
import * as v from 'valibot';

const finite = v.pipe(v.number(), v.finite());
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
  private readonly own: KnownRangeState;

  /** The average follows about `span` samples. */
  constructor(
    private readonly span: number,
    saved: KnownRangeState = { count: 0, average: 0, known: null, previous: null, current: null },
  ) {
    this.own = copyOf(saved);
  }

  add(value: number): void {
    const { own } = this;
    own.average += (value - own.average) * Math.max(2 / (this.span + 1), 1 / ++own.count);
    own.current ??= [own.average, own.average];
    if (own.average < own.current[0]) own.current[0] = own.average;
    if (own.average > own.current[1]) own.current[1] = own.average;
  }

  /** How far the average is outside the range. It is 0 inside, and while the range rests on too few samples. */
  excess(): number {
    const { known, average, count } = this.own;
    return known && count > 3 * this.span ? Math.max(0, average - known[1], known[0] - average) : 0;
  }

  width(): number {
    const { known } = this.own;
    return known ? known[1] - known[0] : 0;
  }

  /**
   * The range moves towards `centre` by the share `fading`, and takes in the block before the one that has just ended.
   * Of what lies more than `margin` widths outside, it takes in only the share `learning`.
   */
  endBlock(centre: number, fading: number, margin: number, learning: number, symmetric: boolean): void {
    const { own } = this;
    if (own.known && own.previous) {
      const [low, high] = own.known.map((bound) => bound + fading * (centre - bound));
      const growth = (excess: number): number =>
        Math.max(0, learning * excess, Math.min(excess, margin * (high - low)));
      own.known = [low - growth(low - own.previous[0]), high + growth(own.previous[1] - high)];
    }
    own.known ??= own.previous;
    if (symmetric && own.known) {
      const reach = Math.max(-own.known[0], own.known[1]);
      own.known = [-reach, reach];
    }
    [own.previous, own.current] = [own.current, null];
  }

  state(): KnownRangeState {
    return copyOf(this.own);
  }
}

function copyOf({ count, average, known, previous, current }: KnownRangeState): KnownRangeState {
  const copy = (bounds: KnownRangeState['known']): KnownRangeState['known'] => bounds && [bounds[0], bounds[1]];
  return { count, average, known: copy(known), previous: copy(previous), current: copy(current) };
}
