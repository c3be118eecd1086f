/**
 * Learns how many samples late a fleet's CPU readings come. Of all delays, the true one makes CPU × count jump least when
 * the count changes.
 */
import * as v from 'valibot';
import { amount, numbers, zeros } from '../forecast/schema';

const LONGEST_DELAY = 32;
/** A delay is believed once it explains this much more, in summed log changes, than readings that are on time. */
const EVIDENCE = 0.15;
const KEPT_EACH_SAMPLE = 0.999;

export const metricDelaySchema = v.object({
  /** Ready instances at the latest samples, newest first. */
  counts: v.pipe(v.array(amount), v.maxLength(LONGEST_DELAY + 2)),
  /** For each delay, how much more the demand has jumped than the CPU itself. */
  jumps: numbers(LONGEST_DELAY + 1),
});
export type MetricDelay = v.InferOutput<typeof metricDelaySchema>;

export function newMetricDelay(): MetricDelay {
  return { counts: [], jumps: zeros(LONGEST_DELAY + 1) };
}

export function recordCount({ counts }: MetricDelay, ready: number): void {
  counts.unshift(ready);
  while (counts.length < LONGEST_DELAY + 2) counts.push(ready);
  counts.length = LONGEST_DELAY + 2;
}

/** `ratio` is the newest utilisation over the one before. Neither may have been cut off at 100 %. */
export function compareDelays({ counts, jumps }: MetricDelay, ratio: number): void {
  if (counts.every((count) => count === counts[0])) return;
  const change = Math.log(ratio);
  for (let delay = 0; delay <= LONGEST_DELAY; delay++) {
    const jump = Math.abs(change + Math.log(counts[delay] / counts[delay + 1]));
    jumps[delay] = KEPT_EACH_SAMPLE * jumps[delay] + Math.min(jump, 1) - Math.min(Math.abs(change), 1);
  }
}

/** In samples. A delay must explain jumps of the CPU; it is not enough that its own changes of count are yet to come. */
export function delayOf({ jumps }: MetricDelay): number {
  const least = Math.min(...jumps);
  return least < 0 && least < jumps[0] - EVIDENCE ? jumps.indexOf(least) : 0;
}
