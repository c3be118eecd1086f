/** Finds the series in a message. A number is one series, and an object has one series for each numeric field. */
import { describe, isRecord, parseNumber } from '../values';
import type { Message } from './message';
import { DAY_MS, parseTime, stampOf } from './time';

/** Squares and sums of values up to this stay finite. */
export const MAX_VALUE = 1e100;
/** A value this near to the present time in milliseconds is taken for an inject node's default payload. */
const CLOCK_TOLERANCE_MS = DAY_MS;
/** This is more than one device reports. A three-phase meter has about 80 fields, in two levels. */
const MAX_FIELDS = 200;
const MAX_DEPTH = 4;
const MAX_NAME_LENGTH = 1000;
/** What Home Assistant and openHAB send in place of a value while a sensor is away. */
const GAP = /^\s*(unavailable|unknown|undef)\s*$/i;
/** A field with one of these names says when the other fields were measured. */
const TIME_FIELD = /^(timestamp|_?time|ts|last_seen)$/i;

export interface Reading {
  /** The series' name: `msg.topic`, and for a field of an object `topic/field`. */
  topic: string;
  /** The keys that lead to the field. It is empty for a plain number. */
  path: string[];
  value: number;
  /** From `msg.timestamp`, or else from the object's own time field. It is absent if there is neither. */
  time?: number;
}

/** The readings in `raw`. `where` names its place in the message, for errors. A gap, such as "unavailable", gives no reading. */
export function readingsOf(msg: Message, raw: unknown, where: string, now: number): Reading[] {
  const topic = readName(msg.topic, 'msg.topic');
  if (isGap(raw)) return [];
  if (!hasFields(raw)) return [{ topic, path: [], value: readValue(raw, where, now), time: stampOf(msg) }];

  const time = stampOf(msg) ?? timeIn(raw);
  const fields = fieldsOf(raw, where).filter(({ value }) => !isPresentTime(value, now));
  if (!fields.length) throw new Error(`${where} must be a number or have a numeric field, but is an object with none`);
  return fields
    .filter(({ value }) => !Number.isNaN(value))
    .map(({ path, value }) => ({ topic: fieldTopic(topic, path), path, value, time }));
}

/** Whether `raw` is an object whose fields may be series. A buffer or a date is not. */
export function hasFields(raw: unknown): raw is Record<string, unknown> {
  return isRecord(raw) && Object.prototype.toString.call(raw) === '[object Object]';
}

/** The numeric fields of an object and of the objects in it. The value of a gap is NaN. */
export function fieldsOf(object: Record<string, unknown>, where: string): Pick<Reading, 'path' | 'value'>[] {
  const fields: Pick<Reading, 'path' | 'value'>[] = [];
  const visit = (parent: Record<string, unknown>, parentPath: string[]): void => {
    for (const [key, raw] of Object.entries(parent)) {
      if (TIME_FIELD.test(key)) continue;
      const path = [...parentPath, key];
      if (hasFields(raw) && path.length < MAX_DEPTH) visit(raw, path);
      else if (isGap(raw)) fields.push({ path, value: NaN });
      else if (parseNumber(raw) !== undefined) fields.push({ path, value: readValue(raw, [where, ...path].join('.')) });
      if (fields.length > MAX_FIELDS) throw new Error(`Choose a part of ${where}: it has over ${MAX_FIELDS} numbers`);
    }
  };
  visit(object, []);
  return fields;
}

export function fieldTopic(topic: string, path: string[]): string {
  return readName((topic ? [topic, ...path] : path).join('/'), "A field's topic");
}

/** The time in an object's own time field, if it has one. */
export function timeIn(object: Record<string, unknown>): number | undefined {
  const key = Object.keys(object).find((name) => TIME_FIELD.test(name));
  return key === undefined ? undefined : parseTime(object[key]);
}

export function isGap(raw: unknown): boolean {
  return typeof raw === 'string' && GAP.test(raw);
}

/** If `now` is given, a value near the present time is refused. */
export function readValue(raw: unknown, where: string, now?: number): number {
  const value = parseNumber(raw);
  if (value === undefined) throw new Error(`${where} must be a number, but is ${describe(raw)}`);
  if (Math.abs(value) > MAX_VALUE) throw new Error(`${where} must lie within ±10¹⁰⁰, but is ${value}`);
  if (now !== undefined && isPresentTime(value, now)) {
    throw new Error(`Send a measurement: ${where} is the present time, like an inject node's timestamp`);
  }
  return value;
}

export function isPresentTime(value: number | undefined, now: number): boolean {
  return value !== undefined && Math.abs(value - now) <= CLOCK_TOLERANCE_MS;
}

/** A topic or the name of a run, as text. It is empty if there is none. */
export function readName(value: unknown, where: string): string {
  if (value == null) return '';
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  if (typeof value === 'string' && value.length <= MAX_NAME_LENGTH) return value;
  throw new Error(`${where} must be text of at most ${MAX_NAME_LENGTH} characters, but is ${describe(value)}`);
}
