/** Tells when a sensor has repeated one value for much longer than it usually does. */
import * as v from 'valibot';
import { DAY_MS } from '../messages/time';
import { finite } from '../schemas';
import { Counter, counterSchema } from './counter';
import { UsualMaximum, usualMaximumSchema } from './usual-maximum';

/**
 * A run of equal values is too long at `factor` times the usual longest run. A noisy sensor rarely repeats `minSamples`
 * times.
 */
const STUCK = { factor: 5, minSamples: 20 };
/** A sensor that has changed fewer times than this may be a setting or a switch. */
const MIN_CHANGES = 20;
/** A sensor whose mean run has this many samples is coarse. Its longest runs are known only after two nights. */
const COARSE = { samples: 1.5, learningMs: 2 * DAY_MS };

export const repeatsSchema = v.object({
  samples: finite,
  ms: finite,
  earlierSamples: finite,
  moving: usualMaximumSchema,
  resting: usualMaximumSchema,
  counter: counterSchema,
});
export type RepeatsState = v.InferOutput<typeof repeatsSchema>;

/** Working sensors can rest: a solar panel at 0, a battery at 100, and a meter at any value. Rests are learned separately. */
export class StuckDetector {
  private samples: number;
  private ms: number;
  private earlierSamples: number;
  private readonly moving: UsualMaximum;
  private readonly resting: UsualMaximum;
  private readonly counter: Counter;

  constructor(saved?: RepeatsState) {
    this.samples = saved?.samples ?? 1;
    this.ms = saved?.ms ?? 0;
    this.earlierSamples = saved?.earlierSamples ?? 0;
    this.moving = new UsualMaximum(saved?.moving);
    this.resting = new UsualMaximum(saved?.resting);
    this.counter = new Counter(saved?.counter);
  }

  /** How long the present value has lasted. */
  get durationMs(): number {
    return this.ms;
  }

  add(time: number, value: number, previous: number, elapsedMs: number): void {
    this.counter.add(time, value);
    this.ms += elapsedMs;
    if (value === previous) return void this.samples++;
    (this.isRest(previous) ? this.resting : this.moving).add(this.samples, this.ms);
    this.earlierSamples += this.samples;
    this.samples = 1;
    this.ms = 0;
  }

  isStuck(value: number, ageMs: number): boolean {
    const changes = this.moving.count + this.resting.count;
    if (this.samples < STUCK.minSamples || changes < MIN_CHANGES) return false;
    const isRest = this.isRest(value);
    const usual = Math.max(this.moving.value, isRest ? this.resting.value : 0);
    const mayLastADay = isRest || (this.earlierSamples >= COARSE.samples * changes && ageMs < COARSE.learningMs);
    return this.samples > STUCK.factor * usual && (!mayLastADay || this.ms > DAY_MS);
  }

  state(): RepeatsState {
    const { samples, ms, earlierSamples, moving, resting, counter } = this;
    return { samples, ms, earlierSamples, moving: moving.state(), resting: resting.state(), counter: counter.state() };
  }

  private isRest(value: number): boolean {
    return value === 0 || value === 100 || this.counter.isCounter;
  }
}
