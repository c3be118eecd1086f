/**
 * Scores how unusual each sample of a series is, at a constant cost for each sample.
 *
 * It watches five signals: the value, its differences from earlier days, earlier weeks and the recent level, and a robust
 * level that spikes hardly move. Each is averaged over several spans, so that both a spike and a small lasting change are
 * found. A sample is unusual when an average leaves its range so far by more than an allowance:
 *
 *     allowance = margin × (1 + evidence / crossings) × width of the range + the sensor's resolution
 *     ratio     = distance outside the range / allowance
 *     score     = ratio / (1 + ratio)
 *
 * `crossings` counts how often the value has crossed its mean, which measures how well the range is known. A noisy series
 * shows its whole range in a few hours. A room crosses its mean twice a day, and needs weeks to show its range.
 *
 * It does not find a change of rhythm that stays inside every range. It also misses an incident soon after a larger one.
 */
import * as v from 'valibot';
import { DAY_MS, HOUR_MS } from '../messages/time';
import { finite } from '../schemas';
import { clamp } from '../values';
import { fadingOver, forAge, hasLasted } from './spans';
import { Counter, counterSchema } from './counter';
import { KnownRange, knownRangeSchema } from './known-range';
import { Profile, profileSchema } from './profile';

/** The constants that were fitted to NAB. The alarm benchmark cross-validates them. */
export const TUNING = {
  /** In widths of the range. */
  margin: 0.12,
  /** In crossings of the mean. With this many, the margin is twice its final size. */
  evidence: 50,
  /** The days in which an extreme that does not return moves halfway back to the mean. */
  halfLifeDays: 45,
  /** The samples in a block, which is how long the range waits before it takes in a new extreme. */
  blockSamples: 24,
};

/**
 * Spans are in samples. A difference is used only after `afterDays`, when its range is known. Its range is symmetric, so
 * that the end of a long incident is not a second incident. The robust level has a narrow range, so it gets two margins.
 * With one margin it gave more false alarms on NAB.
 */
const SIGNALS = [
  { signal: 'value', spans: [1, 6, 36], afterDays: 0, symmetric: false, margins: 1 },
  { signal: 'fromDay', spans: [1, 6, 36], afterDays: 3, symmetric: true, margins: 1 },
  { signal: 'fromWeek', spans: [1, 6, 36], afterDays: 14, symmetric: true, margins: 1 },
  { signal: 'fromLevel', spans: [36], afterDays: 1, symmetric: true, margins: 1 },
  { signal: 'robustLevel', spans: [6], afterDays: 1, symmetric: false, margins: 2 },
] as const;
const CHANNELS = SIGNALS.flatMap(({ signal, spans, afterDays, symmetric, margins }) =>
  spans.map((span) => ({ signal, span, fromMs: afterDays * DAY_MS, symmetric, margins })),
);

/** Half hours of the day, and hours of the week. Shorter slots were too noisy on NAB. */
const DAY = { periodMs: DAY_MS, slots: 48, memory: 14 };
const WEEK = { periodMs: 7 * DAY_MS, slots: 168, memory: 6 };
/** The recent level and the mean follow about this many samples: eight hours and a week, at one in five minutes. */
const LEVEL_SAMPLES = 100;
const MEAN_SAMPLES = 2000;
/**
 * The robust level follows about `samples` samples; 2 to 20 scored alike on NAB. `spreadSamples` averages its distance
 * from the values.
 */
const ROBUST = { samples: 5, spreadSamples: 200 };
/** A block lasts at least as long as 24 samples of NAB do, so that a fast sensor's drift is seen too. */
const BLOCK_MS = 2 * HOUR_MS;
/**
 * The largest margin, and the most that one block can add to a range, in widths of the range. So one wrong reading hides
 * little.
 */
const MAX_WIDTHS = 3;
/** On the first day, every time of day is new. So only a series that often crosses its mean is checked, with this margin. */
const FIRST_DAY = { crossings: 30, margin: 1 };
/** The resolution that is assumed for a sensor that has never changed, as a share of its value. */
const ASSUMED_RESOLUTION = 0.05;

/** The score above which a sample is unusual: at three times the allowance, at the allowance, and at half of it. */
const THRESHOLDS = { low: 3 / 4, normal: 1 / 2, high: 1 / 3 };
export type Sensitivity = keyof typeof THRESHOLDS;

export function isUnusual(score: number, sensitivity: Sensitivity): boolean {
  return score > THRESHOLDS[sensitivity];
}

const summarySchema = v.object({
  count: finite,
  time: finite,
  value: finite,
  level: finite,
  robustLevel: finite,
  spread: finite,
  mean: finite,
  crossings: finite,
  resolution: finite,
  ageMs: finite,
  blockMs: finite,
  blockSamples: finite,
});
type Summary = v.InferOutput<typeof summarySchema>;
const EMPTY = Object.fromEntries(Object.keys(summarySchema.entries).map((name) => [name, 0])) as Summary;

export const detectorStateSchema = v.object({
  summary: summarySchema,
  counter: counterSchema,
  day: profileSchema,
  week: profileSchema,
  ranges: v.pipe(v.array(knownRangeSchema), v.length(CHANNELS.length)),
});
export type DetectorState = v.InferOutput<typeof detectorStateSchema>;

export class AnomalyDetector {
  private readonly counter: Counter;
  private summary!: Summary;
  private day!: Profile;
  private week!: Profile;
  private ranges!: KnownRange[];
  private usual = 0;

  constructor(
    saved?: DetectorState,
    private readonly tuning = TUNING,
  ) {
    this.counter = new Counter(saved?.counter);
    this.begin(saved);
  }

  /** The usual value at the time of the last sample. For a counter, it is where the usual rate would have brought it. */
  get expected(): number {
    return this.counter.isCounter ? this.counter.valueAtRate(this.usual) : this.usual;
  }

  /** Gives a score from 0 to 1. The score is 0 for a sample inside all ranges, and for a gap (`NaN`). */
  observe(time: number, value: number): number {
    if (!Number.isFinite(value)) return 0;
    const wasCounter = this.counter.isCounter;
    const rate = this.counter.add(time, value);
    if (this.counter.isCounter !== wasCounter) this.begin();
    const signal = this.counter.isCounter ? rate : value;
    if (signal === undefined) return 0;

    const ratio = this.evaluate(time, signal);
    this.learn(time, signal);
    // An incident is kept out of the profiles. Otherwise the same time on the next day would look unusual.
    if (ratio <= 1) {
      this.day.add(signal);
      this.week.add(signal);
    }
    return 1 - 1 / (1 + ratio);
  }

  state(): DetectorState {
    return {
      summary: { ...this.summary },
      counter: this.counter.state(),
      day: this.day.state(),
      week: this.week.state(),
      ranges: this.ranges.map((range) => range.state()),
    };
  }

  private begin(saved?: DetectorState): void {
    this.summary = { ...(saved?.summary ?? EMPTY) };
    this.day = new Profile(DAY, saved?.day);
    this.week = new Profile(WEEK, saved?.week);
    this.ranges = CHANNELS.map(({ span, symmetric }, at) => new KnownRange(span, symmetric, saved?.ranges[at]));
  }

  /** The largest ratio of any average's excess to its allowance. */
  private evaluate(time: number, value: number): number {
    const { count, mean, resolution, ageMs } = this.summary;
    const level = count ? this.summary.level : value;
    const daily = this.day.moveTo(time, ageMs);
    this.usual = Number.isNaN(daily) ? level : daily;
    const signals = {
      value,
      fromDay: value - daily,
      fromWeek: value - this.week.moveTo(time, ageMs),
      fromLevel: value - level,
      robustLevel: this.updateRobustLevel(value),
    };
    const margin = this.margin();
    const step = resolution || ASSUMED_RESOLUTION * Math.abs(mean);

    let largest = 0;
    for (let at = 0; at < CHANNELS.length; at++) {
      const { signal, fromMs, margins } = CHANNELS[at];
      const range = this.ranges[at];
      if (Number.isNaN(signals[signal])) continue;
      range.add(signals[signal]);
      const excess = margin && ageMs >= fromMs ? range.excess() : 0;
      if (excess) largest = Math.max(largest, excess / (margins * margin * range.width() + step));
    }
    return largest;
  }

  /** Updates the robust level. A spike moves it no more than an ordinary sample does, so spikes do not hide a lasting change. */
  private updateRobustLevel(value: number): number {
    const { summary } = this;
    if (!summary.count) summary.robustLevel = value;
    const distance = value - summary.robustLevel;
    summary.spread += (Math.abs(distance) - summary.spread) / Math.min(summary.count + 1, ROBUST.spreadSamples);
    return (summary.robustLevel += clamp(distance, -summary.spread, summary.spread) / ROBUST.samples);
  }

  /** The margin is 0 while too little is known to check the series. */
  private margin(): number {
    const { crossings, resolution, mean, ageMs } = this.summary;
    const margin = Math.min(MAX_WIDTHS, this.tuning.margin * (1 + this.tuning.evidence / crossings));
    if (ageMs >= DAY_MS) return margin;
    // A series that has shown only 0 may be a solar panel in its first night.
    const isSteady = resolution ? crossings >= FIRST_DAY.crossings : mean !== 0;
    return isSteady ? Math.max(margin, FIRST_DAY.margin) : 0;
  }

  private learn(time: number, signal: number): void {
    const { summary, tuning } = this;
    if (summary.count++) {
      const elapsed = Math.max(0, time - summary.time);
      // The detector learns nothing during an outage or from a wrong date, so one gap at most doubles the age.
      summary.ageMs += Math.min(elapsed, Math.max(HOUR_MS, summary.ageMs));
      summary.blockMs += elapsed;
      const step = Math.abs(signal - summary.value);
      if (step) summary.resolution = Math.min(step, summary.resolution || step);
      if (signal > summary.mean !== summary.value > summary.mean) summary.crossings++;
    }
    summary.level += (signal - summary.level) / Math.min(summary.count, LEVEL_SAMPLES);
    summary.mean += (signal - summary.mean) / Math.min(summary.count, MEAN_SAMPLES);
    summary.time = time;
    summary.value = signal;
    const block = { samples: ++summary.blockSamples, ms: summary.blockMs };
    if (hasLasted(block, forAge({ samples: tuning.blockSamples, ms: BLOCK_MS }, summary.ageMs))) this.endBlock();
  }

  private endBlock(): void {
    const { summary } = this;
    const fading = fadingOver(summary.blockMs, this.tuning.halfLifeDays);
    this.ranges.forEach((range, at) => {
      const isLearning = summary.ageMs < Math.max(DAY_MS, CHANNELS[at].fromMs);
      range.endBlock(summary.mean, fading, isLearning ? Infinity : MAX_WIDTHS);
    });
    summary.blockMs = summary.blockSamples = 0;
  }
}
