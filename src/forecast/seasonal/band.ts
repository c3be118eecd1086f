/** The 80 % band round a forecast, from the errors that the same ensemble made in its backtest. */
import { clamp } from '../../values';
import { quantile, sorted } from '../statistics';
import type { Stretch } from './backtest';

/**
 * The weights were chosen on the same trials, and few trials miss the rare ones, so their errors are too small. The band
 * is wider by this over their number, which brings M4 Hourly, load traces and made-up sensors to about 80 %.
 */
const WIDENING_TRIALS = 2.5;
/** Each side's width moves this share of the way to the other's, since a lean to one side is partly chance. */
const EVENING = 0.25;

export class Band {
  /** How far it reaches on each side, at the centre of each stretch. */
  readonly below: number[] = [];
  readonly above: number[] = [];
  /** It widens as this power of the step: 0 for noise, a half for a random walk, 1 for an uncertain slope. */
  private readonly growth: number;

  /** `guess` is the width at the first step, if the series is too short for any trial. */
  constructor(stretches: Stretch[], errorsByStretch: number[][], guess: number) {
    const { below, above } = this;
    for (const [at, { centre, independent }] of stretches.entries()) {
      const errors = sorted(errorsByStretch[at]);
      if (!errors.length) {
        const widening = Math.sqrt((1 + centre) / (1 + (stretches[at - 1]?.centre ?? 0)));
        for (const side of [below, above]) side.push(widening * (side.at(-1) ?? guess));
        continue;
      }
      const widening = 1 + WIDENING_TRIALS / (1 + Math.min(errors.length, independent));
      const low = widening * Math.max(0, -quantile(errors, 0.1));
      const high = widening * Math.max(0, quantile(errors, 0.9));
      below.push(low + EVENING * (high - low));
      above.push(high + EVENING * (low - high));
    }

    const last = stretches.length - 1;
    const power = Math.log((below[last] + above[last]) / (below[0] + above[0])) / Math.log(1 + stretches[last].centre);
    this.growth = Number.isFinite(power) ? clamp(power, 0, 1) : 0.5;
  }

  /** What the width at `measured`, the last step that has one, is multiplied by at a later step. */
  wideningBeyond(measured: number, step: number): number {
    return step > measured ? ((step + 1) / (measured + 1)) ** this.growth : 1;
  }
}
