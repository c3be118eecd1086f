/**
 * Learns at which seconds of the hour bursts tend to come. Cron jobs, reporting devices and broadcasts start at fixed
 * times, but not in every hour. A mean cannot foresee them, so this learns the chance of a burst. Times are seconds.
 */
import * as v from 'valibot';
import { numbers, zeros } from '../schema';

const SLOT_SECONDS = 10;
const SLOTS = 3600 / SLOT_SECONDS;
/** The time constant with which a slot forgets, in visits of the slot. It equals two days. */
const VISITS_KEPT = 48;
/** A burst is a rise above the forecast by more than this share of it, and by more than this many spreads. */
const SHARP_SHARE = 0.5;
const BURST_SPREADS = 8;
/** The plan covers the mean size of past bursts times this factor. Chosen by cost. */
const BURST_MARGIN = 1.2;
/** A slot needs about two recent bursts, and this many standard deviations more bursts than chance would give it. */
const MIN_BURSTS = 1.5;
const MIN_DEVIATIONS = 3;
/** The joint rate of a slot and the slot half an hour later counts as this many visits of the slot alone. */
const TWIN_VISITS = 4;

/** For each slot: the forecasts made in it, the forecasts that a burst exceeded, and the sum of those bursts' sizes. */
export const hourlyBurstsSchema = v.object({ visits: numbers(SLOTS), bursts: numbers(SLOTS), sizes: numbers(SLOTS) });
export type HourlyBursts = v.InferOutput<typeof hourlyBurstsSchema>;

export interface Burst {
  chance: number;
  size: number;
}

export interface ForecastOutcome {
  /** When the forecast was made, and for how many seconds it was the newest. */
  time: number;
  seconds: number;
  value: number;
  spread: number;
  /** The demand that came. */
  demand: number;
}

export function newHourlyBursts(): HourlyBursts {
  return { visits: zeros(SLOTS), bursts: zeros(SLOTS), sizes: zeros(SLOTS) };
}

export function recordOutcome({ visits, bursts, sizes }: HourlyBursts, outcome: ForecastOutcome): void {
  const { time, seconds, value, spread, demand } = outcome;
  const rise = demand - value;
  const isBurst = rise > Math.max(BURST_SPREADS * spread, SHARP_SHARE * value);
  const weight = Math.min(1, seconds / SLOT_SECONDS);
  const kept = 1 - weight / VISITS_KEPT;

  for (let back = 0; back < Math.min(SLOTS, Math.max(1, Math.round(seconds / SLOT_SECONDS))); back++) {
    const slot = slotAt(time - back * SLOT_SECONDS);
    visits[slot] = kept * visits[slot] + weight;
    bursts[slot] = kept * bursts[slot] + (isBurst ? weight : 0);
    sizes[slot] = kept * sizes[slot] + (isBurst ? weight * rise : 0);
  }
}

/** The burst that may exceed a forecast made at `time`, if bursts come more often then than at other times. */
export function burstAhead({ visits, bursts, sizes }: HourlyBursts, time: number): Burst | undefined {
  const slot = slotAt(time);
  const withTwin = (sums: number[]): number => sums[slot] + sums[(slot + SLOTS / 2) % SLOTS];
  const seen = withTwin(bursts);
  if (seen < MIN_BURSTS) return undefined;

  const byChance = (withTwin(visits) * sumOf(bursts)) / sumOf(visits);
  if (seen < byChance + MIN_DEVIATIONS * Math.sqrt(byChance)) return undefined;
  const chance = (bursts[slot] + (TWIN_VISITS * seen) / withTwin(visits)) / (visits[slot] + TWIN_VISITS);
  return { chance, size: (BURST_MARGIN * withTwin(sizes)) / seen };
}

function slotAt(time: number): number {
  return ((Math.floor(time / SLOT_SECONDS) % SLOTS) + SLOTS) % SLOTS;
}

function sumOf(values: number[]): number {
  return values.reduce((sum, value) => sum + value);
}
