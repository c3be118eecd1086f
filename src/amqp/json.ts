/** JSON in which a whole number that a double cannot hold is read as its digits, and written back as a number. */
import { randomUUID } from 'node:crypto';
import { inSlices } from '../runtime/slices';
import { reasonOf } from '../values';
import { ARRAY, keyOf, MAX_JSON_LEVELS, scanJson, TOO_DEEP, type Level } from './json-scanner';

/** Longer text is parsed in pieces of about this many characters. A piece takes 1 ms, or 10 ms if it is all empty objects. */
const PIECE_LENGTH = 2 ** 17;

/** Every number that a double cannot hold has 16 digits before the point, or three in the exponent. */
const MAY_OVERFLOW = /[^\d."]\d{16}|^\d{16}|\d[eE]\+?\d{3,}\s*(?:[,\]}]|$)/;

/** Marks a string that stands for a number, and the key of a placeholder. No user's text can hold it. */
const MARK = randomUUID();
const MARKED_STRING = new RegExp(`"${MARK}([^"]*)"`, 'g');

type Container = unknown[] | Record<string, unknown>;

/** What is known about the last source text. The parts of a split delivery all ask about the same one. */
let lastSource: { text: string; largeNumbers?: Set<string>; rewritten?: string } = { text: '' };

/** A long text gives a promise, because the event loop turns between its pieces. */
export function readJson(text: string, pieceLength = PIECE_LENGTH): { value: unknown } | Promise<{ value: unknown }> {
  return text.length > pieceLength ? parseInPieces(text, pieceLength) : { value: parseJson(text) };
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
      typeof item === 'bigint' ||
      (typeof item === 'string' && wereNumbers?.has(nameOf(Array.isArray(this) ? undefined : key, item)));
    return isNumber ? `${MARK}${item}` : item;
  };
  return (JSON.stringify(value, mark) as string | undefined)?.replace(MARKED_STRING, '$1');
}

/** Whether `json`, which `stringifyJson` wrote with no source, holds the value that `source` is parsed to. */
export function isSameJson(json: string, source: string): boolean {
  return json === source || json === (notesOn(source).rewritten ??= stringifyJson(parseJson(source)));
}

function parseJson(text: string): unknown {
  if (MAY_OVERFLOW.test(text)) {
    const [{ json }] = piecesOf(text, Infinity);
    return JSON.parse(json);
  }
  const value: unknown = JSON.parse(text);
  if (text.length > 2 * MAX_JSON_LEVELS && isDeeperThan(value, MAX_JSON_LEVELS)) throw new Error(TOO_DEEP);
  return value;
}

async function parseInPieces(text: string, pieceLength: number): Promise<{ value: unknown }> {
  let value: unknown;
  let open: Container[] = [];
  for await (const { json, start, levels } of inSlices(piecesOf(text, pieceLength))) {
    let piece: unknown;
    try {
      piece = JSON.parse(json);
    } catch (error) {
      throw new Error(`${reasonOf(error)}, in the part that begins at character ${start}`);
    }
    if (start === 0) value = piece;
    for (const container of open) piece = appendMembers(container, piece as Container);

    open = [value as Container];
    for (const level of levels.slice(0, -1)) {
      const parent = open.at(-1)!;
      open.push((Array.isArray(parent) ? parent.at(-1) : parent[keyOf(text, level)]) as Container);
    }
  }
  return { value };
}

/**
 * Cuts the text at commas, and puts large numbers in quotes. Each piece is JSON by itself: it closes the `levels` that
 * are open at its end, and the next piece opens them again, each with a placeholder as its first member. For example,
 * `{"a":[1,2],"b":3}` may become `{"a":[1]}` and `{"<mark>":[0,2],"b":3}`.
 */
function* piecesOf(text: string, length: number): Generator<{ json: string; start: number; levels: Level[] }> {
  let [json, start, copied] = ['', 0, 0];
  for (const { kind, start: from, end, levels } of scanJson(text, length)) {
    json += text.slice(copied, from);
    copied = kind === 'number' ? end : from;
    if (kind === 'number') json += `"${text.slice(from, end)}"`;
    // A cut at the comma of `[,1]` would hide that error.
    else if (!'[{'.includes(json.trimEnd().at(-1)!)) {
      const closing = levels.map((level) => (level === ARRAY ? ']' : '}')).reverse();
      yield { json: json + closing.join(''), start, levels: [...levels] };
      json = `${levels.map((level) => (level === ARRAY ? '[' : `{"${MARK}":`)).join('')}0`;
      start = from;
    }
  }
  yield { json: json + text.slice(copied), start, levels: [] };
}

/** Adds all members of the piece but its placeholder, and returns the placeholder. */
function appendMembers(container: Container, piece: Container): unknown {
  if (Array.isArray(piece)) {
    for (let index = 1; index < piece.length; index++) (container as unknown[]).push(piece[index]);
    return piece[0];
  }
  for (const key of Object.keys(piece)) {
    // An assignment would change the prototype for the key `__proto__`.
    const property = { value: piece[key], enumerable: true, writable: true, configurable: true };
    if (key !== MARK) Object.defineProperty(container, key, property);
  }
  return piece[MARK];
}

function notesOn(text: string): typeof lastSource {
  if (lastSource.text !== text) lastSource = { text };
  return lastSource;
}

function largeNumbersIn(text: string): Set<string> {
  const found = new Set<string>();
  for (const { start, end, levels } of MAY_OVERFLOW.test(text) ? scanJson(text) : []) {
    const level = levels.at(-1);
    const key = level === ARRAY ? undefined : level === undefined ? '' : keyOf(text, level);
    found.add(nameOf(key, text.slice(start, end)));
  }
  return found;
}

/** The items of an array have no key, because a flow may filter or sort them. */
function nameOf(key: string | undefined, digits: string): string {
  return `${key ?? '[]'} ${digits}`;
}

function isDeeperThan(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (levels === 0) return true;
  for (const item of Array.isArray(value) ? value : Object.values(value)) {
    if (typeof item === 'object' && isDeeperThan(item, levels - 1)) return true;
  }
  return false;
}
