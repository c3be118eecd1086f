/**
 * Learns at which seconds of the hour bursts tend to come. Cron jobs, reporting devices and broadcasts start on the
 * clock, though not each time, so no mean foresees them: what is learned is the chance of one. Times are seconds.
 */
import * as v from 'valibot';
import { numbers, zeros } from '../schema';

const SLOT_SECONDS = 10;
const SLOTS = 3600 / SLOT_SECONDS;
/** What a slot has seen fades by e over this many visits: two days. */
const VISITS_KEPT = 48;
/** A burst is a rise above the forecast by more than this share of it, and by more than this many spreads. */
const SHARP_SHARE = 0.5;
const BURST_SPREADS = 8;
/** The factor on the mean size of past bursts that is planned for. Chosen by cost. */
const BURST_MARGIN = 1.2;
/** Bursts keep to the clock once there were two, less their fading, and this many deviations more than chance brings. */
const MIN_BURSTS = 1.5;
const MIN_DEVIATIONS = 3;
/** The rate of a slot together with its twin, half an hour away, is worth this many visits of the slot alone. */
const TWIN_VISITS = 4;

/** For each slot, the forecasts made in it, those that a burst overtook, and the sum of those bursts' sizes. */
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

/** The burst that may overtake a forecast made at `time`, if bursts come more often then than at other times. */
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
