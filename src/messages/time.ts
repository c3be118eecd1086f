/** The one reader of timestamps. Inside the pack, a time is always in milliseconds since 1970. */
import { describe, parseNumber } from '../values';
import type { Message } from './message';

export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;

/** The furthest from 1970 that a `Date` reaches, in milliseconds. */
const MAX_TIME_MS = 8.64e15;
/** A number is read in the unit that puts it between these dates. The units are a thousand times apart, so at most one does. */
const PLAUSIBLE = { from: Date.UTC(1990, 0), to: Date.UTC(2100, 0) };
/** Seconds, microseconds and nanoseconds. */
const UNITS_PER_SECOND = [1, 1e6, 1e9];
/** This is the largest number of topics that any node accepts. */
const MAX_CLOCKS = 10_000;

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

/**
 * Returns `time` in the unit that continues a series whose last time was `latest`. A clock that counts milliseconds from
 * 0, such as a device's uptime, looks like Unix seconds from its eighth to its forty-eighth day. If the device has learned
 * the real date, its clock has jumped, and the time is not changed.
 */
export function continuing(latest: number | undefined, time: number): number {
  const count = time / 1000;
  const continues = latest !== undefined && count >= latest / 2 && count <= 2 * latest;
  return continues && isPlausible(time) ? Math.round(count * 100) / 100 : time;
}

/** Applies `continuing` to the times of one series, in place. They may be in any order. */
export function continueAll(times: Float64Array): void {
  if (times.every((time) => isPlausible(time) || Number.isNaN(time))) return;
  const counts = times.map((time) => (isPlausible(time) ? time / 1000 : time));
  let latest: number | undefined;
  for (const at of [...times.keys()].sort((a, b) => counts[a] - counts[b])) {
    latest = times[at] = continuing(latest, times[at]);
  }
}

/** Reads messages' times for a node that does not keep the latest time of each series itself. */
export class TopicClocks {
  /** The latest time of each topic whose clock shows no date. */
  private readonly latest = new Map<unknown, number>();

  /** The message's own time, or else `now`. */
  timeOf(msg: Message, now: number): number {
    const stamp = stampOf(msg);
    if (stamp === undefined) return now;
    const time = continuing(this.latest.get(msg.topic), stamp);
    this.latest.delete(msg.topic);
    if (!isPlausible(time)) this.latest.set(msg.topic, time);
    if (this.latest.size > MAX_CLOCKS) this.latest.delete(this.latest.keys().next().value);
    return time;
  }
}

function isPlausible(time: number): boolean {
  return time >= PLAUSIBLE.from && time < PLAUSIBLE.to;
}

function fromDateOrText(raw: unknown): number {
  if (typeof raw === 'string' && /^\s*\d{4}-\d\d-\d\d/.test(raw)) return Date.parse(raw.trim());
  // A date from a function node belongs to another realm, so `instanceof` does not know it.
  if (Object.prototype.toString.call(raw) === '[object Date]') return Number(raw);
  return fromUnixTime(typeof raw === 'bigint' ? Number(raw) : (parseNumber(raw) ?? NaN));
}

/**
 * A number that is not a plausible date in any unit is read as milliseconds. An example is a simulation's clock that
 * starts at 0.
 */
function fromUnixTime(count: number): number {
  for (const perSecond of UNITS_PER_SECOND) {
    const time = (count / perSecond) * 1000;
    // A float holds nanoseconds since 1970 only to about a microsecond, so the last digits are rounded away.
    if (isPlausible(time)) return Math.round(time * 100) / 100;
  }
  return count;
}
