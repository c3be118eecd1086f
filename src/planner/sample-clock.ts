/** The planner's sense of time, which comes from its samples' timestamps alone. In seconds. */
import * as v from 'valibot';
import type { Timing } from './demand/types';
import { amount, finite } from './forecast/schema';

const USUAL_INTERVAL = 10;
const GAPS_KEPT = 5;
/** After this many samples in order that are all older than the newest seen, it is the clock that has gone back. */
const SAMPLES_TO_TURN_BACK = 3;

export const sampleClockSchema = v.object({
  time: v.nullable(finite),
  gaps: v.array(v.pipe(amount, v.gtValue(0))),
  /** The run of samples from before `time`. */
  behind: v.object({ time: finite, count: amount }),
});
export type SampleClock = v.InferOutput<typeof sampleClockSchema>;

export function newSampleClock(): SampleClock {
  return { time: null, gaps: [], behind: { time: 0, count: 0 } };
}

/** Moves on to a sample's time. There is no timing for a sample that is repeated or out of order. */
export function tick(clock: SampleClock, time: number): (Timing & { turnedBack: boolean }) | undefined {
  const { gaps, behind } = clock;
  const turnedBack = clock.time !== null && time <= clock.time;
  if (turnedBack) {
    clock.behind = { time, count: time > behind.time ? behind.count + 1 : 1 };
    if (clock.behind.count < SAMPLES_TO_TURN_BACK || time === clock.time) return undefined;
  }

  const gap = clock.time === null || turnedBack ? undefined : time - clock.time;
  clock.time = time;
  clock.behind.count = 0;
  if (gap && gaps.push(gap) > GAPS_KEPT) gaps.shift();
  // The median, so that neither a silence nor a sample out of turn changes it.
  const interval = gaps.toSorted((a, b) => a - b)[(gaps.length - 1) >> 1] ?? USUAL_INTERVAL;
  return { time, elapsed: gap ?? interval, interval, turnedBack };
}
