/** The planner's sense of time, which comes from its samples' timestamps alone. In seconds. */
import { lowerMedian } from '../forecast/statistics';
import type { Timing } from './demand/types';

const USUAL_INTERVAL = 10;
const GAPS_KEPT = 5;
/** After this many samples in order that are all older than the newest seen, it is the clock that has gone back. */
const SAMPLES_TO_TURN_BACK = 3;

export class SampleClock {
  private time: number | undefined;
  private uptime = 0;
  private readonly gaps: number[] = [];
  /** The run of samples from before `time`. */
  private behind = { time: 0, count: 0 };

  /** Moves on to a sample's time. There is no timing for a sample that is repeated or out of order. */
  tick(time: number): Timing | undefined {
    const { gaps, behind } = this;
    const gap = this.time === undefined ? undefined : time - this.time;
    if (gap !== undefined && gap <= 0) {
      this.behind = { time, count: time > behind.time ? behind.count + 1 : 1 };
      if (this.behind.count < SAMPLES_TO_TURN_BACK || !gap) return undefined;
    }
    this.time = time;
    this.behind.count = 0;

    const isForward = gap !== undefined && gap > 0;
    if (isForward && gaps.push(gap) > GAPS_KEPT) gaps.shift();
    // The median, so that neither a silence nor a sample out of turn changes it.
    const interval = lowerMedian(gaps) ?? USUAL_INTERVAL;
    const elapsed = isForward ? gap : interval;
    return { uptime: (this.uptime += elapsed), elapsed, interval };
  }
}
