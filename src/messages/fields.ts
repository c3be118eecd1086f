/** Splits a message whose value is an object, or whose past is rows of objects, into one part for each numeric field. */
import { isRecord } from '../values';
import type { Message } from './message';
import { fieldsOf, fieldTopic, hasFields, readingsOf, readName, timeIn } from './readings';
import { MAX_SERIES_LENGTH } from './series';

/** A message about one series, and the value or the array that it brings. */
export interface SeriesPart {
  msg: Message;
  raw: unknown;
  /** The topic of the whole message, if this part is one of its fields. */
  parent?: string;
}

/** A message about one series gives one part. For an object, each part has one field's value in its payload. */
export function partsOf(msg: Message, raw: unknown, where: string, now: number): SeriesPart[] {
  const parent = readName(msg.topic, 'msg.topic');
  const { history } = msg;
  const part = (path: string[], payload: unknown, timestamp = msg.timestamp): SeriesPart => {
    const own: Message = { ...msg, topic: fieldTopic(parent, path), payload };
    if (timestamp !== undefined) own.timestamp = timestamp;
    if (history != null) own.history = columnOf(history, path, 'msg.history');
    return { msg: own, raw: payload, parent };
  };

  if (hasFields(raw)) {
    const readings = readingsOf(msg, raw, where, now);
    checkSize(history, readings.length, 'msg.history');
    return readings.map(({ path, value, time }) => part(path, value, msg.timestamp ?? time));
  }
  const paths = Array.isArray(raw) ? pathsIn(raw, where) : pathsIn(history, 'msg.history');
  if (!paths.length) return [{ msg, raw }];
  return paths.map((path) => part(path, Array.isArray(raw) ? columnOf(raw, path, where) : undefined));
}

/** A row is `{ timestamp, temperature, humidity }` or `{ timestamp, value: { temperature, humidity } }`. */
function fieldsIn(row: unknown): Record<string, unknown> | undefined {
  if (!hasFields(row)) return undefined;
  return hasFields(row.value) ? row.value : row;
}

/** The fields of the last row. Rows of `{ timestamp, value }` are one series, and have none. */
function pathsIn(rows: unknown, where: string): string[][] {
  const last = Array.isArray(rows) ? fieldsIn(rows.findLast(hasFields)) : undefined;
  if (!last || (rows as unknown[]).some((row) => isRecord(row) && 'value' in row && !hasFields(row.value))) return [];
  const paths = fieldsOf(last, where).map(({ path }) => path);
  checkSize(rows, paths.length, where);
  return paths;
}

function checkSize(rows: unknown, fields: number, where: string): void {
  const size = Array.isArray(rows) ? rows.length * fields : 0;
  if (size > MAX_SERIES_LENGTH) throw new Error(`${where} has ${size} values; the limit is ${MAX_SERIES_LENGTH}`);
}

/** One field of each row, in a form that `readSeries` takes. */
function columnOf(rows: unknown, path: string[], where: string): unknown {
  if (!Array.isArray(rows)) return rows;
  return rows.map((row: unknown, index) => {
    if (row == null || typeof row === 'string') return null;
    if (!hasFields(row)) throw new Error(`${where}[${index}] must be an object with the field ${path.join('.')}`);
    const value = path.reduce<unknown>((parent, key) => (isRecord(parent) ? parent[key] : undefined), fieldsIn(row));
    const timestamp = row.timestamp ?? timeIn(row);
    return timestamp === undefined ? value : { timestamp, value };
  });
}
