/**
 * Foresees a sharp rise that comes at the same time on most days. A mean of past days blurs it, and a robust regression
 * takes it for an outlier, so the last seven days are kept one by one. Times are seconds.
 */
import * as v from 'valibot';
import { finite } from '../../schemas';
import { numbers, zeros } from '../schema';

const SLOT_SECONDS = 120;
const SLOTS = 86_400 / SLOT_SECONDS;
const DAYS = 7;
const UNSEEN = -1;
/** A rise is measured from the lowest of this many recent slots, so it is still expected when it is 10 minutes late. */
const LATE_SLOTS = 5;
/** A rise by less than this factor is left to the trend and the cycles. */
const SHARP_FACTOR = 1.5;
/** A surge is expected once it has come on two days, and on this share of the days seen. */
const SHARE_OF_DAYS = 0.4;

/** A ring of the mean demand in each slot of the last `DAYS` days and today. */
const LENGTH = (DAYS + 1) * SLOTS;

export const pastDaysSchema = v.object({
  means: numbers(LENGTH),
  /** The newest slot, counted from 1970, and the values in its mean. */
  slot: v.nullable(v.pipe(finite, v.integer())),
  count: finite,
});
export type PastDays = v.InferOutput<typeof pastDaysSchema>;

export interface Surge {
  from: number;
  to: number;
}

export function newPastDays(): PastDays {
  return { means: zeros(LENGTH).fill(UNSEEN), slot: null, count: 0 };
}

export function recordDay(days: PastDays, time: number, demand: number): void {
  const { means } = days;
  const slot = Math.floor(time / SLOT_SECONDS);
  const newest = days.slot ?? slot - 1;
  if (slot <= newest - LENGTH) return;
  if (slot < newest) return void (means[indexOf(slot)] = demand);

  if (slot > newest) {
    for (let skipped = Math.max(newest + 1, slot - LENGTH); skipped < slot; skipped++) means[indexOf(skipped)] = UNSEEN;
    days.slot = slot;
    days.count = 0;
  }
  const before = days.count ? means[indexOf(slot)] : 0;
  means[indexOf(slot)] = before + (demand - before) / ++days.count;
}

/** Forgets what was recorded for later than `time`, by a clock that has since gone back. */
export function rewindDays(days: PastDays, time: number): void {
  const slot = Math.floor(time / SLOT_SECONDS);
  if (days.slot === null || days.slot <= slot) return;
  for (let later = Math.min(days.slot, slot + LENGTH); later > slot; later--) days.means[indexOf(later)] = UNSEEN;
  days.slot = slot;
  days.count = 0;
}

/** Corrects the slots between two times, in which the demand was higher than it could be read. */
export function raiseDay({ means }: PastDays, from: number, to: number, demand: number): void {
  const last = Math.floor(to / SLOT_SECONDS);
  for (let slot = Math.max(Math.floor(from / SLOT_SECONDS), last - SLOTS); slot <= last; slot++) {
    means[indexOf(slot)] = Math.max(means[indexOf(slot)], demand);
  }
}

/**
 * The rise that enough of the past days had between `time` and `due`, if they had one of more than `minRise`. Any rise
 * from nothing counts.
 */
export function surgeAhead({ means }: PastDays, time: number, due: number, minRise: number): Surge | undefined {
  const now = Math.floor(time / SLOT_SECONDS);
  // A rise in the middle of a slot is fully visible only in the next slot.
  const last = Math.min(Math.floor(due / SLOT_SECONDS) + 1, now + SLOTS / 2);
  const surges: Surge[] = [];
  let seen = 0;

  for (let back = SLOTS; back <= DAYS * SLOTS; back += SLOTS) {
    let [from, to] = [Infinity, UNSEEN];
    for (let slot = now - LATE_SLOTS; slot <= last; slot++) {
      const mean = means[indexOf(slot - back)];
      if (slot <= now && mean !== UNSEEN) from = Math.min(from, mean);
      if (slot >= now) to = Math.max(to, mean);
    }
    if (from === Infinity || to === UNSEEN) continue;
    seen++;
    // The demand could not be measured while a sleeping fleet was starting.
    for (let slot = last + 1; !from && to && slot <= last + LATE_SLOTS; slot++) {
      to = Math.max(to, means[indexOf(slot - back)]);
    }
    if (to > SHARP_FACTOR * from && to - from > (from ? minRise : 0)) surges.push({ from, to });
  }

  const needed = Math.max(2, Math.ceil(SHARE_OF_DAYS * seen));
  return surges.sort((a, b) => b.to - a.to)[needed - 1];
}

function indexOf(slot: number): number {
  return ((slot % LENGTH) + LENGTH) % LENGTH;
}
