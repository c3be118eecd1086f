/**
 * Scores how unusual each sample of a series is, at a constant cost for each sample.
 *
 * It watches two signals: the value, and its difference from the usual value at that time of day. Each is averaged over
 * several spans, so that both a spike and a small lasting change stand out. A sample is unusual when one of these averages
 * leaves the range in which it has been so far, by more than a margin:
 *
 *     allowance = margin × (1 + (evidence / crossings)²) × width of the range + the sensor's resolution
 *     ratio     = distance outside the range / allowance
 *     score     = ratio / (1 + ratio)
 *
 * `crossings` counts how often the value has crossed its mean. A noisy series shows its whole range in a few hours. A room
 * crosses its mean twice a day, and needs weeks to show its range. Neither the sample rate nor the age tells these apart.
 *
 * It does not see a change of rhythm that stays inside every range, nor a weekday that looks like a weekend.
 */
import * as v from 'valibot';
import { Counter, counterSchema } from './counter';
import { DAY_MS, DailyProfile, dailyProfileSchema } from './daily-profile';
import { KnownRange, knownRangeSchema } from './known-range';

/** The constants that were fitted to data. The alarm benchmark cross-validates them on NAB. */
export const TUNING = {
  /** In widths of the range. */
  margin: 0.1,
  /** In crossings of the mean. With this many, the margin is twice its final size. */
  evidence: 75,
  /** The share of an incident that joins the range, so that the same incident is reported a second time. */
  learning: 0.5,
  /** The days in which an extreme that does not return moves halfway back to the mean. */
  halfLifeDays: 60,
};

/** In samples. Four spans scored no better on NAB, and two scored less. */
const SPANS = [1, 6, 36];
/** In widths of the range. With no evidence at all, a sample this far outside is still unusual. */
const MAX_MARGIN = 3;
/** A block has at least this many samples. Blocks of 3 to 24 scored the same on NAB. */
const MIN_BLOCK_SAMPLES = 12;
/** The mean follows about this many samples: a week at one sample in five minutes. */
const MEAN_SAMPLES = 2000;
/** A sensor that has never changed is taken to resolve this share of its value. */
const ASSUMED_RESOLUTION = 0.05;

/** The score above which a sample is unusual: at three times the allowance, at the allowance, and at half of it. */
const THRESHOLDS = { low: 3 / 4, normal: 1 / 2, high: 1 / 3 };
export type Sensitivity = keyof typeof THRESHOLDS;

export function isUnusual(score: number, sensitivity: Sensitivity): boolean {
  return score > THRESHOLDS[sensitivity];
}

/** Whether a block is complete. It lasts an hour, or a 24th of the series' age in its first day. */
export function isWholeBlock(samples: number, durationMs: number, ageMs: number): boolean {
  return samples >= MIN_BLOCK_SAMPLES && durationMs >= Math.min(ageMs, DAY_MS) / 24;
}

const finite = v.pipe(v.number(), v.finite());
const rangesSchema = v.pipe(v.array(knownRangeSchema), v.length(SPANS.length));
const summarySchema = v.object({
  count: finite,
  time: finite,
  value: finite,
  mean: finite,
  crossings: finite,
  resolution: finite,
  ageMs: finite,
  blockMs: finite,
  blockSamples: finite,
});
type Summary = v.InferOutput<typeof summarySchema>;

export const detectorStateSchema = v.object({
  summary: summarySchema,
  counter: counterSchema,
  profile: dailyProfileSchema,
  levels: rangesSchema,
  deviations: rangesSchema,
});
export type DetectorState = v.InferOutput<typeof detectorStateSchema>;

const EMPTY: Summary = {
  count: 0,
  time: 0,
  value: 0,
  mean: 0,
  crossings: 0,
  resolution: 0,
  ageMs: 0,
  blockMs: 0,
  blockSamples: 0,
};

export class AnomalyDetector {
  private readonly counter: Counter;
  private summary!: Summary;
  private profile!: DailyProfile;
  private levels!: KnownRange[];
  private deviations!: KnownRange[];
  private usual: number | undefined;

  constructor(
    saved?: DetectorState,
    private readonly tuning = TUNING,
  ) {
    this.counter = new Counter(saved?.counter);
    this.begin(saved);
  }

  /** The usual value at the time of the last sample. A counter has none. */
  get expected(): number | undefined {
    return this.counter.isCounter ? undefined : this.usual;
  }

  /** Gives a score from 0 to 1. It is 0 for a sample within all that has been seen, and for a gap (`NaN`). */
  observe(time: number, value: number): number {
    if (!Number.isFinite(value)) return 0;
    const wasCounter = this.counter.isCounter;
    const rate = this.counter.add(time, value);
    if (this.counter.isCounter !== wasCounter) this.begin();
    const signal = this.counter.isCounter ? rate : value;
    if (signal === undefined) return 0;

    const ratio = this.judge(time, signal);
    this.learn(time, signal);
    return 1 - 1 / (1 + ratio);
  }

  state(): DetectorState {
    return {
      summary: { ...this.summary },
      counter: this.counter.state(),
      profile: this.profile.state(),
      levels: this.levels.map((range) => range.state()),
      deviations: this.deviations.map((range) => range.state()),
    };
  }

  private begin(saved?: DetectorState): void {
    this.summary = { ...(saved?.summary ?? EMPTY) };
    this.profile = new DailyProfile(saved?.profile);
    this.levels = SPANS.map((span, index) => new KnownRange(span, saved?.levels[index]));
    this.deviations = SPANS.map((span, index) => new KnownRange(span, saved?.deviations[index]));
  }

  private judge(time: number, signal: number): number {
    const { mean, crossings, resolution, ageMs } = this.summary;
    const daily = this.profile.add(time, signal);
    this.usual = daily ?? mean;
    for (const range of this.levels) range.add(signal);
    if (daily !== undefined) for (const range of this.deviations) range.add(signal - daily);

    // A series that has shown only 0 may be a solar panel in its first night.
    const isAsleep = ageMs < DAY_MS && !this.levels[0].width() && (resolution > 0 || mean === 0);
    if (isAsleep) return 0;
    const margin = Math.min(MAX_MARGIN, this.tuning.margin * (1 + (this.tuning.evidence / crossings) ** 2));
    const step = resolution || ASSUMED_RESOLUTION * Math.abs(mean);
    const ratio = largestRatio(this.levels, margin, step);
    // The first day makes the profile, and the second shows how far a day differs from it.
    return ageMs > 2 * DAY_MS ? Math.max(ratio, largestRatio(this.deviations, margin, step)) : ratio;
  }

  private learn(time: number, signal: number): void {
    const { summary } = this;
    if (summary.count++) {
      const [elapsed, step] = [Math.max(0, time - summary.time), Math.abs(signal - summary.value)];
      summary.ageMs += elapsed;
      summary.blockMs += elapsed;
      if (step) summary.resolution = Math.min(step, summary.resolution || step);
      if (signal > summary.mean !== summary.value > summary.mean) summary.crossings++;
    }
    summary.mean += (signal - summary.mean) / Math.min(summary.count, MEAN_SAMPLES);
    summary.time = time;
    summary.value = signal;
    if (isWholeBlock(++summary.blockSamples, summary.blockMs, summary.ageMs)) this.endBlock();
  }

  private endBlock(): void {
    const { summary } = this;
    const { margin, learning, halfLifeDays } = this.tuning;
    // An outage is no evidence that an extreme has gone, so a block counts for a day at most.
    const fading = 1 - 0.5 ** (Math.min(1, summary.blockMs / DAY_MS) / halfLifeDays);
    for (const range of this.levels) range.endBlock(summary.mean, fading, margin, learning, false);
    // With a symmetric range, the end of a long incident is not a second incident.
    for (const range of this.deviations) range.endBlock(0, fading, margin, learning, true);
    summary.blockMs = summary.blockSamples = 0;
  }
}

function largestRatio(ranges: KnownRange[], margin: number, resolution: number): number {
  let largest = 0;
  for (const range of ranges) {
    const excess = range.excess();
    if (excess) largest = Math.max(largest, excess / (margin * range.width() + resolution));
  }
  return largest;
}
