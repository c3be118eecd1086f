/** The one reader of timestamps. Inside the pack, a time is always in milliseconds since 1970. */
import { describe, parseNumber } from '../values';
import type { Message } from './message';

/** The furthest from 1970 that a `Date` reaches, in milliseconds. */
const MAX_TIME_MS = 8.64e15;
/** A number is read in the unit that puts it between these dates. The units are a thousand times apart, so at most one does. */
const PLAUSIBLE = { from: Date.UTC(1990, 0), to: Date.UTC(2100, 0) };
/** Seconds, microseconds and nanoseconds. */
const UNITS_PER_SECOND = [1, 1e6, 1e9];

/** Whether this is a number of milliseconds that can be written as a date. */
export function isTime(value: unknown): value is number {
  return typeof value === 'number' && Math.abs(value) <= MAX_TIME_MS;
}

/** The time in a `Date`, an ISO 8601 date, or a Unix time in seconds, milliseconds, microseconds or nanoseconds. */
export function parseTime(raw: unknown): number | undefined {
  const time = typeof raw === 'number' ? fromUnixTime(raw) : fromDateOrText(raw);
  return isTime(time) ? time : undefined;
}

/** As `parseTime`, but throws an error that names `where` the value stood. */
export function readTime(raw: unknown, where: string): number {
  const time = parseTime(raw);
  if (time === undefined) throw new Error(`${where} must be a Unix time or an ISO date, but is ${describe(raw)}`);
  return time;
}

/** The message's own time, or `undefined` if it has none. */
export function stampOf({ timestamp }: Message): number | undefined {
  return timestamp == null ? undefined : readTime(timestamp, 'msg.timestamp');
}

/** The message's own time, or else `now`. */
export function timeOf(msg: Message, now: number): number {
  return stampOf(msg) ?? now;
}

function fromDateOrText(raw: unknown): number {
  // A date from a function node belongs to another realm, so `instanceof` does not know it.
  if (Object.prototype.toString.call(raw) === '[object Date]') return Number(raw);
  if (typeof raw === 'string' && /^\s*\d{4}-\d\d-\d\d/.test(raw)) return Date.parse(raw.trim());
  return fromUnixTime(typeof raw === 'bigint' ? Number(raw) : (parseNumber(raw) ?? NaN));
}

/** A number that is no plausible date in any unit, such as a simulation's clock that starts at 0, is in milliseconds. */
function fromUnixTime(count: number): number {
  for (const perSecond of UNITS_PER_SECOND) {
    const time = (count / perSecond) * 1000;
    // A float holds nanoseconds since 1970 only to about a microsecond, so the last digits are rounded away.
    if (time >= PLAUSIBLE.from && time < PLAUSIBLE.to) return Math.round(time * 100) / 100;
  }
  return count;
}
