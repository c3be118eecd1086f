/** Numbers and durations as a chart or a table writes them. No digit is ever cut off. */
import type { Cell } from './types';

/** From here on, ticks that are round enough read better as 2.5M. */
const COMPACT_FROM = 1e6;
const COMPACT_DIGITS = 4;

/** In a table: 1843.5, 25.49, 0.000128. */
export function cellText(cell: Cell | undefined): string {
  if (typeof cell !== 'number') return String(cell ?? '');
  const size = Math.abs(cell);
  return String(Number(size >= 1e5 ? cell.toFixed(0) : size >= 100 ? cell.toFixed(1) : cell.toPrecision(3)));
}

/** Under the pointer, with enough digits to tell a barometer's readings apart. */
export function valueText(value: number): string {
  return String(Math.abs(value) >= 1e6 ? Math.round(value) : Number(value.toPrecision(6)));
}

/** The labels of a value axis. */
export function tickTexts(ticks: number[]): string[] {
  // Ticks are sums of a step, and carry its rounding error.
  const exact = ticks.map((tick) => Number(tick.toPrecision(15)));
  const isRound = exact.every((tick) => Number(tick.toPrecision(COMPACT_DIGITS)) === tick);
  if (!isRound || exact.every((tick) => Math.abs(tick) < COMPACT_FROM)) return exact.map(String);
  return exact.map((tick) =>
    tick.toLocaleString('en', { notation: 'compact', maximumSignificantDigits: COMPACT_DIGITS }),
  );
}

/** A tick of elapsed time, in the unit that suits the `step` between ticks. */
export function elapsedTick(seconds: number, step: number): string {
  const [unit, size] =
    step >= 86_400 ? ['d', 86_400] : step >= 3600 ? ['h', 3600] : step >= 300 ? ['min', 60] : ['s', 1];
  return `${Number((seconds / size).toFixed(3))} ${unit}`;
}

/** 95 s, 12 min 30 s, 2 h 5 min, 3 d 4 h. */
export function durationText(seconds: number): string {
  if (seconds < 600) return `${Number(seconds.toFixed(seconds < 10 ? 1 : 0))} s`;
  const [large, largeUnit, small, smallUnit] =
    seconds < 3600 ? [60, 'min', 1, 's'] : seconds < 172_800 ? [3600, 'h', 60, 'min'] : [86_400, 'd', 3600, 'h'];
  const rest = Math.floor((seconds % large) / small);
  return `${Math.floor(seconds / large)} ${largeUnit}${rest ? ` ${rest} ${smallUnit}` : ''}`;
}
