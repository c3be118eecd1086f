/** Finds the changes for summer time, in this machine's time zone and in other zones where a sensor may be. */
import type { ClockChange } from '../../forecast/seasonal/summer-time';
import { DAY_MS } from '../../messages/time';

/** This machine's time zone, and one zone for each of the common rules for summer time. */
const ZONES = [
  undefined,
  'Europe/Berlin',
  'America/Chicago',
  'Australia/Sydney',
  'Pacific/Auckland',
  'America/Santiago',
];
/** No zone changes twice within one period. Changes are looked up and remembered by period. */
const PERIOD_MS = 28 * DAY_MS;
const MINUTE_MS = 60_000;
/** Times before 1970 or after 2200 are not treated as real dates. */
const LAST_PERIOD = 3000;

const known = new Map<number, ClockChange[]>();
let formats: Intl.DateTimeFormat[] | undefined;

export function clockChanges(from: number, to: number): ClockChange[] {
  const changes: ClockChange[] = [];
  for (
    let period = Math.max(0, Math.floor(from / PERIOD_MS));
    period <= Math.min(to / PERIOD_MS, LAST_PERIOD);
    period++
  ) {
    if (!known.has(period)) known.set(period, changesIn(period));
    changes.push(...known.get(period)!);
  }
  return changes.filter(({ time }) => time > from && time <= to);
}

function changesIn(period: number): ClockChange[] {
  formats ??= ZONES.map((timeZone) => new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' }));
  const changes = formats.flatMap((format, zone) => {
    let [before, after] = [period * PERIOD_MS, (period + 1) * PERIOD_MS];
    const offset = offsetAt(format, before);
    const shiftMs = offsetAt(format, after) - offset;
    if (!shiftMs) return [];
    while (after - before > MINUTE_MS) {
      const middle = before + Math.floor((after - before) / MINUTE_MS / 2) * MINUTE_MS;
      if (offsetAt(format, middle) === offset) before = middle;
      else after = middle;
    }
    return [{ time: after, shiftMs, local: zone === 0 }];
  });

  const [local] = changes.filter((change) => change.local);
  const isOwn = ({ time }: ClockChange): boolean => local && Math.abs(time - local.time) < DAY_MS;
  return changes.filter((change) => change === local || !isOwn(change)).sort((a, b) => a.time - b.time);
}

function offsetAt(format: Intl.DateTimeFormat, time: number): number {
  const [, sign = '+', hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(format.format(time)) ?? [];
  return Number(`${sign}1`) * (60 * Number(hours) + Number(minutes)) * MINUTE_MS;
}
