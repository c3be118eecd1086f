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
import * as v from 'valibot';
import type { Demand } from './demand/types';
import { exceedance, expectedShortfall } from './forecast/errors';
import type { Expectation } from './forecast/forecast';
import { amount } from './forecast/schema';
import type { Sample } from '../scaling/sample';
import { TUNED } from './constants';

export const newsvendorStateSchema = v.object({
  /** Samples in a row at which an instance could have gone. */
  spareSamples: amount,
});
export type NewsvendorState = v.InferOutput<typeof newsvendorStateSchema>;

export interface SizingInput {
  sample: Sample;
  demand: Demand;
  expected: Expectation;
  shortfallCost: number;
  /** The highest of the latest loads, or `undefined` while they are too few to remove an instance on. */
  recentPeak: number | undefined;
}

export function newsvendorCount(state: NewsvendorState, input: SizingInput): number {
  const { sample, demand, expected, recentPeak } = input;
  const { addAbove, removeBelow, removeAtOnceBelow, removalSamples, margin } = TUNED.newsvendor;
  const worth = (count: number): number => worthOfOneMore(count, input);
  const present = sample.ready + sample.booting;

  // Far below the forecast every instance is needed, and there is no need to weigh each.
  const surelyNeeded = Math.floor((expected.value - 12 * expected.spread) / demand.capacity);
  let count = Math.max(present, Math.min(surelyNeeded, sample.max + 1));
  while (count <= sample.max && worth(count) > addAbove) count++;
  if (count > present || recentPeak === undefined) return count;

  const needed = Math.max(1, (margin * recentPeak + expected.rise) / demand.capacity);
  const canGo = (below: number): boolean => count - 1 >= needed && worth(count - 1) < below;
  count = Math.min(count, sample.max + 1);
  state.spareSamples = canGo(removeBelow) ? state.spareSamples + 1 : 0;
  while (canGo(state.spareSamples > removalSamples ? removeBelow : removeAtOnceBelow)) count--;
  return count;
}

function worthOfOneMore(count: number, { demand, expected, shortfallCost }: SizingInput): number {
  const { value, spread, errors } = expected;
  const { capacity, lateShare = 0 } = demand;
  const [without, withIt] = [count, count + 1].map((instances) => (instances * capacity - value) / spread);

  const used = ((expectedShortfall(errors, without) - expectedShortfall(errors, withIt)) * spread) / capacity;
  const decisive = lateShare && exceedance(errors, without) - exceedance(errors, withIt);
  return (1 + shortfallCost) * used + shortfallCost * lateShare * count * decisive;
}
