/**
 * Learns how many samples late a fleet's CPU readings come. Of all delays, the true one makes CPU × count jump least when
 * the count changes.
 */
import type * as v from 'valibot';
import { numbers, zeros } from '../schema';

/** CloudWatch's five minutes, at a sample each 10 s. */
const MAX_DELAY_SAMPLES = 32;
/** A delay is believed once it explains this much more, in summed log changes, than readings that are on time. */
const MIN_EVIDENCE = 0.15;
const KEPT_EACH_SAMPLE = 0.999;

/** For each delay, how much more the demand has jumped than the CPU itself. */
export const metricDelaySchema = numbers(MAX_DELAY_SAMPLES + 1);
export type LearnedDelay = v.InferOutput<typeof metricDelaySchema>;

export class MetricDelay {
  /** Ready instances at the latest samples, newest first. */
  private counts: number[] | undefined;

  constructor(private readonly jumps = zeros(MAX_DELAY_SAMPLES + 1)) {}

  /** A delay must explain jumps of the CPU. It is not enough that its own changes of count are yet to come. */
  get samples(): number {
    const { jumps } = this;
    const lowest = Math.min(...jumps);
    return lowest < 0 && lowest < jumps[0] - MIN_EVIDENCE ? jumps.indexOf(lowest) : 0;
  }

  /**
   * Gives the instances that were ready when the newest reading was taken, and how many more that is than at the reading
   * before. `ratio` is the newest utilisation over the one before, if neither was cut off at 100 %.
   */
  countAtReading(ready: number, ratio: number | undefined): { count: number; added: number } {
    const counts = (this.counts ??= zeros(MAX_DELAY_SAMPLES + 2).fill(ready));
    counts.unshift(ready);
    counts.pop();
    if (ratio && counts.some((count) => count !== ready)) {
      const change = Math.log(ratio);
      for (const [delay, before] of this.jumps.entries()) {
        const jump = Math.abs(change + Math.log(counts[delay] / counts[delay + 1]));
        this.jumps[delay] = KEPT_EACH_SAMPLE * before + Math.min(jump, 1) - Math.min(Math.abs(change), 1);
      }
    }
    const { samples } = this;
    return { count: counts[samples], added: counts[samples] - counts[samples + 1] };
  }

  save(): LearnedDelay {
    return [...this.jumps];
  }
}
