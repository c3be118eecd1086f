/** How much of the time axis is shown. */
import type { RunData } from '../../../src/chart/types';
import type { Panel, Span } from './layout';

const HOUR = 3600;
const DAY = 24 * HOUR;

/** What the user may choose for live data: seconds up to the latest point. `Latest` is chosen from the data. */
export const WINDOWS = { Latest: 0, '15 min': 900, '1 hour': HOUR, '1 day': DAY, '1 week': 7 * DAY, All: Infinity };
export type WindowName = keyof typeof WINDOWS;

/** A slow sensor shows this many points, though they reach back further than a day. */
const MIN_POINTS = 300;
/** Seconds either side of a lone point. */
const LONE_MARGIN = 5;

export function wholeSpan(panels: Panel[]): Span {
  const ends = panels.flatMap(({ strokes }) => strokes.flatMap(({ data: [times] }) => [times[0], times.at(-1)!]));
  return widened([Math.min(...ends), Math.max(...ends)]);
}

export function liveSpan(panels: Panel[], live: RunData, window: WindowName): Span {
  const [first, last] = wholeSpan(panels);
  const start = WINDOWS[window] ? live.latest / 1000 - WINDOWS[window] : latestStart(live);
  return widened([Math.min(last, Math.max(first, start)), last]);
}

/** The last day, or what has come since a loop's last outage of over an hour. A series that ended long ago does not count. */
function latestStart({ series, latest }: RunData): number {
  const measured = series.filter(({ role }) => role === 'signal' || role === 'count');
  const current = measured.filter(({ times }) => times.at(-1)! >= latest - DAY * 1000);
  if (!current.length) return -Infinity;
  const starts = current.map(({ times, values, role, topic }) => {
    const isResumed = (time: number, index: number): boolean =>
      role === 'count' && topic === undefined && values[index - 1] === null && time - times[index - 1] > HOUR * 1000;
    const usual = Math.min(latest - DAY * 1000, times.at(-MIN_POINTS) ?? times[0]);
    return { usual, resumed: times.findLast(isResumed) ?? -Infinity };
  });
  return Math.max(Math.min(...starts.map(({ usual }) => usual)), ...starts.map(({ resumed }) => resumed)) / 1000;
}

function widened([from, to]: Span): Span {
  return to - from < 0.001 ? [from - LONE_MARGIN, to + LONE_MARGIN] : [from, to];
}
