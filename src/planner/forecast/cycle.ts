/** The usual demand at each time of a day or a week. Times are seconds. */
import * as v from 'valibot';
import { amount, finite } from '../../schemas';
import { numbers, zeros } from '../schema';

export interface Cycle {
  slotSeconds: number;
  /** For each slot, its mean and the number of periods in that mean. */
  means: number[];
  periods: number[];
  /** The slot that is being filled. It is added to the means only when it is over. */
  open: { slot: number; sum: number; count: number };
  /** The smoothed means of the slots that have just passed. This is the cycle's estimate of the present demand. */
  usual: number | null;
}

export function cycleSchema(periodSeconds: number, slotSeconds: number): v.GenericSchema<Cycle> {
  const slots = periodSeconds / slotSeconds;
  return v.object({
    slotSeconds: v.literal(slotSeconds),
    means: numbers(slots),
    periods: numbers(slots),
    open: v.object({ slot: v.pipe(amount, v.integer(), v.maxValue(slots - 1)), sum: finite, count: amount }),
    usual: v.nullable(finite),
  });
}

/** A mean covers at most this many periods, so a cycle that has changed is learned again. */
const PERIODS_KEPT = 4;

export function newCycle(periodSeconds: number, slotSeconds: number): Cycle {
  const slots = periodSeconds / slotSeconds;
  return { slotSeconds, means: zeros(slots), periods: zeros(slots), open: { slot: 0, sum: 0, count: 0 }, usual: null };
}

export function record(cycle: Cycle, time: number, demand: number, smoothing: number): void {
  const { means, periods, open } = cycle;
  const slot = slotAt(cycle, time);
  if (slot !== open.slot) {
    if (open.count) {
      periods[open.slot] = Math.min(periods[open.slot] + 1, PERIODS_KEPT);
      means[open.slot] += (open.sum / open.count - means[open.slot]) / periods[open.slot];
    }
    Object.assign(open, { slot, sum: 0, count: 0 });
  }
  open.sum += demand;
  open.count++;
  const before = cycle.usual ?? means[slot];
  cycle.usual = periods[slot] ? before + smoothing * (means[slot] - before) : null;
}

/** The means of the slots from one time to another, as far as they have been seen. */
export function between(cycle: Cycle, from: number, to: number): number[] {
  const known: number[] = [];
  const first = slotAt(cycle, from);
  const count = Math.floor(to / cycle.slotSeconds) - Math.floor(from / cycle.slotSeconds) + 1;
  for (let step = 0; step < Math.min(count, cycle.means.length); step++) {
    const slot = (first + step) % cycle.means.length;
    if (cycle.periods[slot]) known.push(cycle.means[slot]);
  }
  return known;
}

function slotAt({ means: { length }, slotSeconds }: Cycle, time: number): number {
  return ((Math.floor(time / slotSeconds) % length) + length) % length;
}
