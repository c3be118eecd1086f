/** JSON in which a whole number that a double cannot hold is read as its digits, and written back as a number. */
import { randomUUID } from 'node:crypto';

/** Node-RED clones a message by recursion, and overflows the stack at about three times this depth. */
export const MAX_JSON_LEVELS = 1000;

/** What any number beyond a double has: 16 digits before the point, or three in the exponent. */
const MAY_OVERFLOW = /[^\d."]\d{16}|^\d{16}|\d[eE]\+?\d{3,}\s*(?:[,\]}]|$)/;
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
const COLON = /\s*:/y;
const WHOLE_NUMBER = /^-?\d+(\.0+)?$/;

const [QUOTE, BACKSLASH, MINUS] = ['"', '\\', '-'].map((character) => character.charCodeAt(0));
/** Every whole number with this many digits fits into a double. */
const SAFE_DIGITS = 15;

/** Marks a string that stands for a number. No user's text can hold it. */
const MARK = randomUUID();
const MARKED_STRING = new RegExp(`"${MARK}([^"]*)"`, 'g');

/** What was last worked out about a source text. The parts of a split delivery all ask about the same one. */
let lastSource: { text: string; largeNumbers?: Set<string>; rewritten?: string } = { text: '' };

export function parseJson(text: string): unknown {
  const value: unknown = JSON.parse(MAY_OVERFLOW.test(text) ? quoteLargeNumbers(text, '') : text);
  if (text.length > 2 * MAX_JSON_LEVELS && isDeeperThan(value, MAX_JSON_LEVELS)) {
    throw new Error(`it is nested more than ${MAX_JSON_LEVELS} deep`);
  }
  return value;
}

/**
 * A BigInt is written as a number. So are digits that were a number, under the same key, in the `source` text from which
 * the value was parsed. Returns `undefined` where `JSON.stringify` does.
 */
export function stringifyJson(value: unknown, source?: string): string | undefined {
  const wereNumbers = source ? (notesOn(source).largeNumbers ??= largeNumbersIn(source)) : undefined;
  if (!wereNumbers?.size) {
    try {
      return JSON.stringify(value);
    } catch {
      // It holds a BigInt, or else fails again below.
    }
  }
  const mark = function (this: unknown, key: string, item: unknown): unknown {
    const isNumber =
      typeof item === 'bigint' || (typeof item === 'string' && wereNumbers?.has(placeOf(this, key) + item));
    return isNumber ? `${MARK}${item}` : item;
  };
  return (JSON.stringify(value, mark) as string | undefined)?.replace(MARKED_STRING, '$1');
}

/** Whether `json`, which `stringifyJson` wrote with no source, holds the value that `source` is parsed to. */
export function isSameJson(json: string, source: string): boolean {
  return json === source || json === (notesOn(source).rewritten ??= stringifyJson(parseJson(source)));
}

function notesOn(text: string): typeof lastSource {
  if (lastSource.text !== text) lastSource = { text };
  return lastSource;
}

/** Text that is not JSON stays so, since only whole, well-formed numbers in the place of a value are quoted. */
function quoteLargeNumbers(text: string, prefix: string): string {
  const pieces: string[] = [];
  let copied = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) {
      while (++at < text.length && text.charCodeAt(at) !== QUOTE) if (text.charCodeAt(at) === BACKSLASH) at++;
    } else if (code === MINUS || isDigit(code)) {
      const start = at;
      while (isDigit(text.charCodeAt(at + 1))) at++;
      const isWhole = !'.eE'.includes(text[at + 1] ?? ' ');
      if (!isWhole) while (/[\d.eE+-]/.test(text[at + 1] ?? '')) at++;
      if (isWhole && at - start < SAFE_DIGITS) continue;
      const token = text.slice(start, at + 1);
      if (fitsDouble(token) || !NUMBER.test(token) || isKey(text, at + 1)) continue;
      pieces.push(text.slice(copied, start), `"${prefix}${token}"`);
      copied = at + 1;
    }
  }
  return pieces.join('') + text.slice(copied);
}

function isDigit(code: number): boolean {
  return code >= 0x30 && code <= 0x39;
}

function fitsDouble(token: string): boolean {
  return WHOLE_NUMBER.test(token) ? Number.isSafeInteger(Number(token)) : Number.isFinite(Number(token));
}

function isKey(text: string, end: number): boolean {
  COLON.lastIndex = end;
  return COLON.test(text);
}

/** Each as its place followed by its digits. */
function largeNumbersIn(text: string): Set<string> {
  const found = new Set<string>();
  if (!MAY_OVERFLOW.test(text)) return found;
  JSON.parse(quoteLargeNumbers(text, MARK), function (this: unknown, key, item: unknown) {
    if (typeof item === 'string' && item.startsWith(MARK)) found.add(placeOf(this, key) + item.slice(MARK.length));
    return item;
  });
  return found;
}

/** An array's items share one place, since a flow may filter or sort them. */
function placeOf(holder: unknown, key: string): string {
  return Array.isArray(holder) ? '[] ' : `${key} `;
}

function isDeeperThan(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (levels === 0) return true;
  for (const item of Array.isArray(value) ? value : Object.values(value)) {
    if (typeof item === 'object' && isDeeperThan(item, levels - 1)) return true;
  }
  return false;
}
