/**
 * Corrects the band so that it contains 80 % of the real values. A backtest's errors are too small on some series and too
 * large on others. So the band widens when a value falls outside it, and narrows by a quarter as much when a value falls
 * inside.
 */
import { clamp } from '../../values';
import type { Prediction } from '../prediction';

const SHARE_OUTSIDE = 0.2;
/** A lead is a number of steps ahead. The band is checked at leads that differ by this factor, and at the horizon. */
const LEAD_GROWTH = 4;
/** Values within one lead have similar errors, so only this many of them are checked. */
const CHECKS_PER_LEAD = 4;
/**
 * How far the logarithm of the width moves for each sample, and at most for each lead. A band that is a third too narrow
 * is corrected in a few hundred samples or twenty leads. Chance changes a correct band by about a tenth.
 */
const GAIN = { sample: 0.02, lead: 0.25 };
const FACTOR = { min: 0.5, max: 4 };

/** A band that was given for the slot `due`. */
interface Check {
  due: number;
  lower: number;
  upper: number;
}

interface Lead {
  steps: number;
  stride: number;
  factor: number;
  checks: Check[];
}

export class Calibration {
  private readonly leads: Lead[];
  private slot = 0;

  /** `factors` are those of an earlier run. */
  constructor(horizon: number, factors: number[] = []) {
    const all = [horizon];
    for (let steps = 1; 2 * steps <= horizon; steps *= LEAD_GROWTH) all.splice(-1, 0, steps);
    this.leads = all.map((steps, at) => ({
      steps,
      stride: Math.ceil(steps / CHECKS_PER_LEAD),
      factor: clamp(factors[at] ?? 1, FACTOR.min, FACTOR.max),
      checks: [],
    }));
  }

  /** What the band's width is multiplied by, at each lead. */
  get factors(): number[] {
    return this.leads.map(({ factor }) => factor);
  }

  /** Takes the value that comes `steps` slots after the last. */
  observe(value: number, steps: number): void {
    this.slot += steps;
    for (const lead of this.leads) {
      while (lead.checks.length && lead.checks[0].due <= this.slot) {
        const { due, lower, upper } = lead.checks.shift()!;
        // No factor changes a band that has no width.
        if (due < this.slot || lower === upper) continue;
        const gain = lead.stride * Math.min(GAIN.sample, GAIN.lead / lead.steps);
        const excess = Number(value < lower || value > upper) - SHARE_OUTSIDE;
        lead.factor = clamp(lead.factor * Math.exp(gain * excess), FACTOR.min, FACTOR.max);
      }
    }
  }

  /** Corrects the band in place, and notes it to be checked. */
  correct({ values, lower, upper }: Prediction): void {
    let step = 0;
    for (const [at, { steps, stride, factor, checks }] of this.leads.entries()) {
      const [from, earlier] = [step, this.leads[at - 1]?.factor ?? factor];
      for (; step < steps; step++) {
        const own = earlier + ((factor - earlier) * (step + 1 - from)) / (steps - from);
        lower[step] = values[step] - own * (values[step] - lower[step]);
        upper[step] = values[step] + own * (upper[step] - values[step]);
      }
      const due = this.slot + steps;
      if (due >= (checks.at(-1)?.due ?? 0) + stride)
        checks.push({ due, lower: lower[step - 1], upper: upper[step - 1] });
    }
  }
}
