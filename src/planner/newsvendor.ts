/**
 * Sizes a fleet for work that cannot wait, as a newsvendor does. An instance costs 1 when idle and saves `shortfallCost`
 * when needed, so the (k + 1)th pays for itself while
 *
 *     worth(k) = (1 + shortfallCost) × E[ the share of it that demand will use, one boot from now ] > 1.
 *
 * Where an overload makes other work late too, it is also worth the chance that it is the one to prevent that.
 * Removing an instance takes no time and getting it back takes a boot, so one is added somewhat above that point and
 * removed somewhat below it, and never while the present demand needs it.
 */
import { TUNED } from './constants';
import { exceedance, expectedShortfall } from './forecast/errors';
import type { SizingInput } from './sizing';

/** The spare instances that a service gets for a daily surge, because all its requests wait if it is only just full. */
const SURGE_RESERVE = 0.5;

export function newsvendorCount(input: SizingInput): number {
  const { sample, demand, expected, recentPeak, peak } = input;
  const { addAbove, removeBelow, margin, peakFactor } = TUNED.newsvendor;
  const worth = (count: number): number => worthOfOneMore(count, input);
  const present = sample.ready + sample.booting;

  // The jump from no load to some says little of the next jump, though a young forecast makes much of it.
  const plausible = (peakFactor * Math.max(peak, expected.value)) / demand.capacity;
  const foreseen = expected.surge ? expected.value + (demand.queues ? SURGE_RESERVE : 0) : 0;
  let count = Math.max(present, Math.ceil((margin * foreseen) / demand.capacity));
  while (count <= Math.min(sample.max, plausible) && worth(count) > addAbove) count++;
  if (count > present || recentPeak === undefined) return count;

  const needed = Math.max(1, (margin * Math.max(recentPeak, foreseen)) / demand.capacity);
  const canGo = (): boolean => count - 1 >= needed && (count - 1 > plausible + 1 || worth(count - 1) < removeBelow);
  count = Math.min(count, sample.max + 1);
  while (canGo()) count--;
  return count;
}

function worthOfOneMore(count: number, { sample, demand, expected, shortfallCost }: SizingInput): number {
  const { value, spread, errors } = expected;
  const { capacity, queues } = demand;
  const [without, withIt] = [count, count + 1].map((instances) => (instances * capacity - value) / spread);

  const used = ((expectedShortfall(errors, without) - expectedShortfall(errors, withIt)) * spread) / capacity;
  const lateShare = queues ? Math.min(1, sample.bootSeconds / TUNED.newsvendor.lateBootSeconds) : 0;
  const decisive = lateShare && exceedance(errors, without) - exceedance(errors, withIt);
  return (1 + shortfallCost) * used + shortfallCost * lateShare * count * decisive;
}
