/** The periods that a series is forecast with: those that it shows, and those that it may well have. */
import { DAY_MS } from '../../messages/time';
import { FAMILIAR_DAYS, MAX_PERIOD } from './cycles';

/** With fewer samples than this in a day, the week is the cycle to expect. */
const MIN_DAY_SAMPLES = 3;

/** A day and a week in samples, as far as they can be cycles at this interval. */
export function calendarPeriods(intervalMs: number | undefined): number[] {
  if (!intervalMs) return [];
  const day = Number((DAY_MS / intervalMs).toFixed(3));
  return [day, 7 * day].filter((period) => period >= MIN_DAY_SAMPLES && period <= MAX_PERIOD);
}

/**
 * Adds the day and the week before they can be detected, because the backtest can already tell whether they help. Without
 * timestamps, a cycle that looks like a day gets a week of seven such cycles.
 */
export function periodsToTry(found: number[], calendar: number[], length: number): number[] {
  const guessed = found.filter((period) => FAMILIAR_DAYS.includes(period)).map((day) => 7 * day);
  const isOpen = (period: number): boolean =>
    length > 1.05 * period && !found.some((other) => Math.abs(other / period - 1) < 0.01);
  const untested = (calendar.length ? calendar : guessed).filter(isOpen);
  return [...found, ...untested].slice(0, 3).sort((a, b) => a - b);
}
