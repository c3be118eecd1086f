/** How often a sensor reports. The delay and the time after which it is silent are learned from this. */
import * as v from 'valibot';
import { median, sorted } from '../forecast/statistics';
import { DAY_MS } from '../messages/time';
import { finite } from '../schemas';
import { UsualMaximum, usualMaximumSchema } from './usual-maximum';

/** The spacing is the median of the last `recent` gaps, and is known after `min` gaps. */
const GAPS = { recent: 7, min: 3 };
/** The delay, in spacings. A single sample does not last this long, even if the next sample is a little late. */
const DELAY_SPACINGS = 1.5;
/** Only these spacings get a delay. A slower sensor's alarm would come too late, and faster samples are only a burst. */
const DELAYED_SPACING_MS = { min: 20, max: 600_000 };
/** A sensor is silent after `factor` times its usual longest gap, and no sooner than a network takes to come back. */
const SILENT = { factor: 5, minMs: 60_000, minGaps: 7 };

/** A sensor whose gaps differ by this factor reports only on change, as a door does. Its pauses are known after two nights. */
const IRREGULAR = { factor: 3, learningMs: 2 * DAY_MS };

export const spacingSchema = v.object({ gaps: v.array(finite), longest: usualMaximumSchema });
export type SpacingState = v.InferOutput<typeof spacingSchema>;

export class Spacing {
  private readonly gaps: number[];
  private readonly longest: UsualMaximum;

  constructor(saved?: SpacingState) {
    this.gaps = saved?.gaps.slice(-GAPS.recent) ?? [];
    this.longest = new UsualMaximum(saved?.longest);
  }

  /** The gap between two samples' times, and between their arrivals. They differ if a logger uploads in batches. */
  add(gapMs: number, arrivalGapMs: number): void {
    if (this.gaps.push(gapMs) > GAPS.recent) this.gaps.shift();
    this.longest.add(Math.max(gapMs, arrivalGapMs), gapMs);
  }

  delayMs(): number {
    const spacing = this.gaps.length < GAPS.min ? 0 : median(this.gaps);
    return spacing >= DELAYED_SPACING_MS.min && spacing <= DELAYED_SPACING_MS.max ? DELAY_SPACINGS * spacing : 0;
  }

  silentAfterMs(ageMs: number): number {
    const { count, value: longest } = this.longest;
    if (count < SILENT.minGaps) return Infinity;
    const isLearning = ageMs < IRREGULAR.learningMs && longest > SILENT.minMs && this.isIrregular();
    return Math.max(isLearning ? DAY_MS : SILENT.minMs, SILENT.factor * longest);
  }

  state(): SpacingState {
    return { gaps: [...this.gaps], longest: this.longest.state() };
  }

  /** The shortest and the longest gap are left out, since a regular sensor also repeats or loses a sample. */
  private isIrregular(): boolean {
    const gaps = sorted(this.gaps);
    return gaps[gaps.length - 2] > IRREGULAR.factor * gaps[1];
  }
}
