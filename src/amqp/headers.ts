/** Between a message's headers and the plain values that a flow sees. */
import { isDeepStrictEqual, types } from 'node:util';
import { describe, isRecord } from '../values';
import { isTyped, MAX_HEADER_LEVELS, type FieldTable } from './field-table';

/** Types that a plain value cannot stand for. A flow sees them in amqplib's notation. */
const SHOWN_TYPES = new Set(['timestamp', 'decimal', 'table']);
/** The broker routes a message once more for each key in these. */
export const ROUTING_HEADERS = ['CC', 'BCC'];

/** Numbers lose their types, and a whole number that a double cannot hold is its digits. */
export function plainHeaders(typed: FieldTable): FieldTable {
  return Object.keys(typed).length ? mapTable(typed, plainValue) : {};
}

/**
 * What to publish for a flow's headers. A header that is as it was `delivered` keeps its type, and does not route the
 * message again. Throws on a value that the broker would answer by closing the connection.
 */
export function publishedHeaders(given: unknown, delivered: FieldTable = {}): FieldTable {
  const where = 'msg.amqp.properties.headers';
  if (!isRecord(given)) throw new Error(`${where} must be an object, but is ${describe(given)}`);
  return mapTable(given, (value, name) => {
    const isRouting = ROUTING_HEADERS.includes(name);
    if (Object.hasOwn(delivered, name) && isDeepStrictEqual(value, plainValue(delivered[name]))) {
      return isRouting ? undefined : delivered[name];
    }
    if (isRouting) return value == null ? undefined : [value].flat().map(String);
    return encodable(value, `${where}.${name}`, 1);
  });
}

/** Whether amqplib may have rounded a number in headers that it has read. */
export function mayBeRounded(value: unknown): boolean {
  if (typeof value === 'number') return Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) <= 2 ** 64;
  return (isTable(value) || Array.isArray(value)) && Object.values(value).some(mayBeRounded);
}

function plainValue(value: unknown): unknown {
  if (isTyped(value)) return SHOWN_TYPES.has(value['!']) ? { ...value } : value.value;
  if (Array.isArray(value)) return value.map(plainValue);
  return isTable(value) ? plainHeaders(value) : value;
}

/** A copy, which the flow cannot change while the message waits. */
function encodable(value: unknown, where: string, level: number): unknown {
  if (level > MAX_HEADER_LEVELS) throw new Error(`${where} is circular, or nested over ${MAX_HEADER_LEVELS} deep`);
  if (typeof value === 'bigint') return { '!': 'int64', value: String(value) };
  if (typeof value === 'number' && Number.isFinite(value)) return value;
  if (typeof value === 'string' || typeof value === 'boolean' || value == null) return value;
  if (typeof value !== 'object') throw new Error(`${where} is ${describe(value)}, which AMQP cannot carry`);

  if (types.isUint8Array(value)) return Buffer.from(value);
  if (types.isDate(value)) return { '!': 'timestamp', value: encodable(Math.floor(+value / 1000), where, level) };
  if (Array.isArray(value)) return Array.from(value, (item) => encodable(item ?? null, where, level + 1));
  if (isTyped(value) && /^(float|double|float64)$/.test(value['!'])) {
    const number = value['!'] === 'float' ? Math.fround(Number(value.value)) : Number(value.value);
    return { '!': value['!'], value: encodable(number, where, level) };
  }
  if (isTyped(value) && typeof value.value === 'bigint') return { '!': value['!'], value: String(value.value) };
  return mapTable(value as FieldTable, (item) => encodable(item, where, level + 1));
}

function isTable(value: unknown): value is FieldTable {
  return isRecord(value) && !Buffer.isBuffer(value);
}

function mapTable(table: FieldTable, map: (value: unknown, name: string) => unknown): FieldTable {
  return Object.fromEntries(Object.entries(table).map(([name, value]) => [name, map(value, name)]));
}
