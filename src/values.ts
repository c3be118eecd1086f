/** Reading numbers from messages and settings, and writing values for people. */

/** An inject node's default payload is the clock, so anything this large is never a measurement. */
export const LARGEST = 1e12;

const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;

/** A finite number, or text that spells one. Anything else, `null` and `""` included, is `undefined`. */
export function parseNumber(value: unknown): number | undefined {
  const number = typeof value === 'string' && DECIMAL.test(value.trim()) ? Number(value) : value;
  return typeof number === 'number' && Number.isFinite(number) ? number : undefined;
}

export function isMeasurement(value: unknown): boolean {
  return Math.abs(parseNumber(value) ?? Infinity) <= LARGEST;
}

export function isClock(value: unknown): boolean {
  return (parseNumber(value) ?? 0) > LARGEST;
}

/** The measurement in `value`, or an error that names `where` it stood and what is wrong with it. */
export function readNumber(value: unknown, where = 'msg.payload', min = -LARGEST): number {
  const number = parseNumber(value);
  if (number === undefined) throw new Error(`${where} must be a number, but is ${describe(value)}`);
  if (number > LARGEST) throw new Error(`${where} is over 10¹²: an inject node's timestamp, or too large a number`);
  if (number < min) throw new Error(`${where} must be at least ${min}, but is ${number}`);
  return number;
}

/** A short description of any value, for an error message. */
export function describe(value: unknown): string {
  if (value === undefined) return 'missing';
  if (typeof value === 'string') return value ? JSON.stringify(shorten(value, 40)) : 'empty';
  if (value === null || typeof value === 'number' || typeof value === 'boolean') return String(value);
  if (Array.isArray(value)) return 'an array';
  if (value instanceof Uint8Array) return 'a buffer';
  return typeof value === 'object' ? 'an object' : `a ${typeof value}`;
}

export function shorten(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

/** A number as a status or a reason shows it: 63.2, 0.00025, 17000. */
export function brief(value: number): string {
  return String(Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3)));
}

export function clamp(value: number, min: number, max: number): number {
  return Math.min(max, Math.max(min, value));
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function reasonOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A duration as a status shows it: 45 s, 12 min, 3.5 h. */
export function briefSeconds(seconds: number): string {
  if (seconds < 120) return `${Math.ceil(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${brief(seconds / 3600)} h`;
}
