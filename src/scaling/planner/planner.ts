/**
 * Buys capacity as a newsvendor does. An instance costs 1 when idle and saves `shortfallCost` when needed, so the
 * (k + 1)th pays for itself while
 *
 *     worth(k) = (1 + shortfallCost) × E[ the share of it that demand will use, one boot from now ] > 1.
 *
 * Removing an instance takes no time and getting it back takes a boot, so one is bought somewhat above that point and
 * given up somewhat below it, and never while the present demand needs it.
 */
import { brief, briefSeconds } from '../../values';
import { hold, verdict, type Policy, type Sample, type Verdict } from '../sample';
import { delayOf, measure, newMeter, type Meter } from './demand';
import { quantile, reachInto } from './errors';
import { advance, newForecaster, type Expectation, type Forecaster } from './forecast';

export interface PlannerOptions {
  /** The CPU % that counts as full. */
  saturation: number;
  shortfallCost: number;
}

/** All that a planner has learned, as plain data. It does not depend on the options. */
export interface Knowledge {
  time: number | null;
  /** The latest gaps between samples, in seconds, and the latest demands. */
  gaps: number[];
  demands: number[];
  spread: number;
  /** Samples in a row at which an instance could have gone. */
  spare: number;
  meter: Meter;
  forecaster: Forecaster;
}

const [BUY_ABOVE, SELL_BELOW, SELL_AT_ONCE_BELOW] = [1.7, 0.85, 0.5];
/** Samples for which a close call must stand before an instance goes. */
const PATIENCE = 6;
/** Nothing is removed that the highest of this many demands, times the margin, would need. */
const WITNESSES = 3;
const MARGIN = 1.04;
/** A reading this many spreads from the last is believed only when the next one agrees. */
const SURPRISE = 8;
const USUAL_INTERVAL = 10;
/** After this many samples in order that are all older than the newest seen, it is the clock that has gone back. */
const CLOCK_PATIENCE = 10;

function newKnowledge(): Knowledge {
  return { time: null, gaps: [], demands: [], spread: 0, spare: 0, meter: newMeter(), forecaster: newForecaster() };
}

export class Planner implements Policy {
  private late = { time: 0, count: 0 };

  constructor(
    private readonly options: PlannerOptions,
    readonly knowledge = newKnowledge(),
  ) {}

  decide(sample: Sample): Verdict {
    const { knowledge } = this;
    const { gaps, demands, meter, forecaster } = knowledge;
    const time = sample.timestamp / 1000;
    if (!sample.ready) return hold(sample, 'no instance is ready');
    if (this.isLate(time)) return hold(sample, 'this reading is not newer than the last');
    const gap = knowledge.time === null ? undefined : time - knowledge.time;
    knowledge.time = time;
    this.late.count = 0;
    if (gap && gaps.push(gap) > 5) gaps.shift();
    const interval = gaps.toSorted((a, b) => a - b)[(gaps.length - 1) >> 1] ?? USUAL_INTERVAL;
    // After a silence the first readings must bear each other out before anything is removed.
    if (gap && gap > 3 * interval) demands.length = 0;

    const surprise = forecaster.samples < WITNESSES ? Infinity : SURPRISE * knowledge.spread;
    const demand = measure(meter, sample, interval, surprise);
    if (demands.push(demand) > WITNESSES) demands.shift();
    const horizon = sample.bootSeconds + interval * (1 + delayOf(meter));
    const expected = advance(forecaster, time, gap ?? interval, horizon, demand);
    knowledge.spread = expected.spread;
    return this.explain(sample, this.count(sample, expected), demand, expected, horizon);
  }

  private isLate(time: number): boolean {
    const { knowledge, late } = this;
    if (knowledge.time === null || time > knowledge.time) return false;
    this.late = { time, count: time > late.time ? late.count + 1 : 1 };
    if (this.late.count < CLOCK_PATIENCE) return true;
    knowledge.time = null;
    knowledge.forecaster.open = [];
    knowledge.meter.fresh.until = 0;
    return false;
  }

  private count({ ready, booting, min, max }: Sample, { value, spread, rise }: Expectation): number {
    const { knowledge } = this;
    const { demands, forecaster, meter } = knowledge;
    const full = this.options.saturation / 100;
    const worth = (count: number): number =>
      (1 + this.options.shortfallCost) * reachInto(forecaster.errors, (count * full - value) / spread, full / spread);
    const present = ready + booting;
    const { pinned } = meter;
    // While the CPU is pinned and hides the demand, it asks for ever more: up to 2½ times what is ready.
    const probe = pinned > 1 ? Math.round(ready * (1 + Math.min(1.5, 0.02 * pinned ** 2))) : 0;
    let count = Math.max(present, probe);
    while (count <= max && worth(count) > BUY_ABOVE) count++;
    if (count > present || demands.length < WITNESSES) return count;
    const needed = Math.max(1, min, probe, (MARGIN * Math.max(...demands) + rise) / full);
    knowledge.spare = count - 1 >= needed && worth(count - 1) < SELL_BELOW ? knowledge.spare + 1 : 0;
    const below = knowledge.spare > PATIENCE ? SELL_BELOW : SELL_AT_ONCE_BELOW;
    while (count - 1 >= needed && worth(count - 1) < below) count--;
    return count;
  }

  private explain(
    sample: Sample,
    count: number,
    demand: number,
    { value, spread }: Expectation,
    horizon: number,
  ): Verdict {
    const full = this.options.saturation / 100;
    const bound = (share: number): number =>
      Math.max(0, value + spread * quantile(this.knowledge.forecaster.errors, share)) / full;
    const outlook = {
      timestamp: sample.timestamp + horizon * 1000,
      value: value / full,
      lower: bound(0.1),
      upper: bound(0.9),
    };
    const change = count - sample.ready - sample.booting;
    const plan =
      change > 0
        ? 'more would pay for themselves'
        : change < 0
          ? `${-change} not worth keeping`
          : 'no change would pay';
    const ahead = `${brief(outlook.lower)} to ${brief(outlook.upper)} in ${briefSeconds(horizon)}`;
    const result = verdict(sample, count, `demand is ${brief(demand / full)} instances, and likely ${ahead}: ${plan}`);
    Object.assign(result.decision, { demand: demand / full, outlook, capacity: sample.ready });
    return result;
  }
}
