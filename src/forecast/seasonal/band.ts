/** The 80 % band round a forecast, from the errors that the same ensemble made in its backtest. */
import { clamp } from '../../values';
import { quantile, sorted } from '../statistics';
import type { Segment } from './backtest';

/**
 * The trials' errors are too small, because the weights were chosen on the same trials. So the band is widened by this
 * number divided by the number of trials. That gives about 80 % on M4 Hourly, load traces and simulated sensors.
 */
const WIDENING_TRIALS = 3;
/** From this growth of the band on, trials that overlap count as one. */
const GROWTH_OF_ALIKE_ERRORS = 0.2;
/** Skewed errors are partly chance. After this many trials, the band uses half of their skew. */
const SKEW_TRIALS = 12;

/** A usual change in one step, as a share of the value. It is the median of the 80 % changes of 14 loads and sensors. */
const USUAL_CHANGE = 0.05;

/** How far the band reaches at the first step, if a series is too short for any trial. A single 0 counts as 1. */
export function guessWidth(values: Float64Array): number {
  const last = values[values.length - 1];
  return values.length > 1 ? Math.abs(last - values[0]) : USUAL_CHANGE * Math.abs(last || 1);
}

export class Band {
  /** How far the band reaches on each side, at the centre of each segment. */
  readonly below: number[] = [];
  readonly above: number[] = [];
  /** It widens as this power of the step: 0 for noise, a half for a random walk, 1 for an uncertain slope. */
  private readonly growth: number;

  /** `guess` is the width at the first step, if the series is too short for any trial. */
  constructor(segments: Segment[], errorsBySegment: number[][], guess: number) {
    const ascending = errorsBySegment.map(sorted);
    const widths = ascending.map((errors) => quantile(errors, 0.9) - quantile(errors, 0.1));
    const last = widths.findLastIndex((width) => width > 0);
    const power = last > 0 ? Math.log(widths[last] / widths[0]) / Math.log(1 + segments[last].centre) : NaN;
    this.growth = Number.isFinite(power) ? clamp(power, 0, 1) : 0.5;
    // Overlapping trials have similar errors only if errors build up over the steps. In pure noise they do not.
    const alike = Math.min(1, this.growth / GROWTH_OF_ALIKE_ERRORS);

    const { below, above } = this;
    for (const [at, { centre, independent }] of segments.entries()) {
      const errors = ascending[at];
      if (!errors.length) {
        const widening = Math.sqrt((1 + centre) / (1 + (segments[at - 1]?.centre ?? 0)));
        for (const side of [below, above]) side.push(widening * (side.at(-1) ?? guess));
        continue;
      }
      const trials = Math.min(errors.length, independent * (1 + centre) ** (1 - alike));
      const widening = 1 + WIDENING_TRIALS / (1 + trials);
      const low = widening * Math.max(0, -quantile(errors, 0.1));
      const high = widening * Math.max(0, quantile(errors, 0.9));
      const evening = SKEW_TRIALS / (SKEW_TRIALS + trials) / 2;
      below.push(low + evening * (high - low));
      above.push(high + evening * (low - high));
    }
  }

  /** What the width at `measured`, the last step that has one, is multiplied by at a later step. */
  wideningBeyond(measured: number, step: number): number {
    return step > measured ? ((step + 1) / (measured + 1)) ** this.growth : 1;
  }
}
