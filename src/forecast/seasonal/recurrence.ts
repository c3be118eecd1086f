/** Tells whether events, such as a counter's resets, keep a schedule. */
import { median } from '../statistics';

/** An event is on time within one sample and this share of the period, which is a quarter of an hour in a day. */
const LATENESS = 0.01;

/** In samples: how far from its time an event with this period may come. */
export function toleranceOf(period: number, lateness = LATENESS): number {
  return 1 + lateness * period;
}

/**
 * The shortest period after which at least half of the events come again, if there is one. `times` ascend. One repeat
 * shows a period of the `calendar`. Any other period is taken from the events themselves, so it needs two.
 */
export function periodOf(times: number[], calendar: number[], lateness = LATENESS): number | undefined {
  const spacing = median(times.slice(1).map((time, at) => time - times[at]));
  const isCalendar = calendar.some((period) => Math.abs(period - spacing) <= toleranceOf(period, lateness));
  const candidates = isCalendar ? calendar : [spacing, ...calendar].sort((a, b) => a - b);
  return candidates.find((period) => {
    const needed = Math.max(calendar.includes(period) ? 1 : 2, (times.length - 1) / 2);
    return countRepeats(times, period, toleranceOf(period, lateness)) >= needed;
  });
}

function countRepeats(times: number[], period: number, tolerance: number): number {
  let earlier = 0;
  return times.filter((time) => {
    while (times[earlier] < time - period - tolerance) earlier++;
    return times[earlier] < time && times[earlier] <= time - period + tolerance;
  }).length;
}
