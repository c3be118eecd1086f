/** A daily profile that uses the days which are similar at that hour. So working days are forecast from working days. */
import { median } from '../statistics';
import type { Track } from './track';

export const DAYS_IN_WEEK = 7;
/** Days are compared in this many parts, because Friday morning is like a working day and Friday night is like a Saturday. */
const PARTS_IN_DAY = 4;
const PARTS = DAYS_IN_WEEK * PARTS_IN_DAY;
export const WEEKS_COMPARED = 4;
const DAYS_AVERAGED = 21;
/** Each day has this share of the next day's weight, so the weight halves in ten days. */
const DAILY_FADING = 0.93;

const means = new Float64Array(PARTS);
const levels = new Float64Array(PARTS);
const distances = new Float64Array(DAYS_IN_WEEK);
/** For each part of the week that begins at the origin, how alike it is to the same part of 0 to 6 days before. */
const likeness = new Float64Array(PARTS * DAYS_IN_WEEK);

/** Compares the days of the weeks before `origin`, for the calls of the profile that follow. */
export function compareDays(track: Track, origin: number, day: number): void {
  const [week, part] = [DAYS_IN_WEEK * day, day / PARTS_IN_DAY];
  means.fill(0);
  for (let back = 1; back <= WEEKS_COMPARED && back * week <= origin; back++) {
    const start = origin - back * week;
    for (let at = 0; at < PARTS; at++) {
      means[at] += track.mean(Math.floor(start + at * part), Math.min(origin, Math.ceil(start + (at + 1) * part)));
    }
  }
  for (let at = 0; at < PARTS; at++) levels[at] = means[wrapped(at - 1)] + 2 * means[at] + means[wrapped(at + 1)];

  for (let at = 0; at < PARTS; at++) {
    const distanceTo = (days: number): number => Math.abs(levels[at] - levels[wrapped(at - days * PARTS_IN_DAY)]);
    for (let days = 0; days < DAYS_IN_WEEK; days++) distances[days] = distanceTo(days);
    const usual = median(distances, DAYS_IN_WEEK) + Number.MIN_VALUE;
    for (let days = 0; days < DAYS_IN_WEEK; days++) {
      const distance = distanceTo(days) / usual;
      likeness[at * DAYS_IN_WEEK + days] = Math.exp(-distance * distance);
    }
  }
}

/** `smoothing` is how many neighbours on each side are averaged with a value. */
export function alikeDaysProfile(day: number, smoothing: number): (track: Track, t: number, origin: number) => number {
  return (track, t, origin) => {
    const row = DAYS_IN_WEEK * wrapped(Math.floor(((t - origin) * PARTS_IN_DAY) / day));
    const first = t < origin ? 1 : Math.floor((t - origin + 0.5) / day) + 1;
    let sum = 0;
    let total = 0;
    for (let days = first, fading = 1; days < first + DAYS_AVERAGED; days++, fading *= DAILY_FADING) {
      const at = Math.round(t - days * day);
      if (at < 0) break;
      const weight = fading * likeness[row + (days % DAYS_IN_WEEK)];
      sum += weight * track.mean(at - smoothing, Math.min(origin, at + smoothing + 1));
      total += weight;
    }
    return sum / total;
  };
}

function wrapped(part: number): number {
  return ((part % PARTS) + PARTS) % PARTS;
}
