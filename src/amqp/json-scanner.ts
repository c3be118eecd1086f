/** Finds two things in JSON text: the numbers that a double cannot hold, and commas at which a long text can be cut. */

/** Node-RED clones a message by recursion, and overflows the stack at about three times this depth. */
export const MAX_JSON_LEVELS = 1000;
export const TOO_DEEP = `it is nested more than ${MAX_JSON_LEVELS} levels deep`;

/** An array or an object that is open. For an object, it is the index in the text of the key of the current member. */
export type Level = number;
export const ARRAY: Level = -1;

export interface Finding {
  kind: 'number' | 'comma';
  start: number;
  end: number;
  /** Outermost first. The scanner changes this array when it goes on. */
  levels: readonly Level[];
}

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
const WHOLE_NUMBER = /^-?\d+(\.0+)?$/;
const NUMBER_CHARACTERS = /[\d.eE+-]*/y;
const COLON = /\s*:/y;
/** Every whole number with this many digits fits into a double. */
const SAFE_DIGITS = 15;

const codesOf = (characters: string): number[] => [...characters].map((character) => character.charCodeAt(0));
const [QUOTE, BACKSLASH, MINUS, COMMA, POINT, LOWER_E, UPPER_E] = codesOf('"\\-,.eE');
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = codesOf('[]{}');

/**
 * The commas that it reports are at least `commaGap` characters apart. It does not check that the text is JSON, but it
 * reports only well-formed numbers in the place of a value.
 */
export function* scanJson(text: string, commaGap = Infinity): Generator<Finding> {
  const levels: Level[] = [];
  let lastComma = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) {
      if (levels.length && levels[levels.length - 1] !== ARRAY) levels[levels.length - 1] = at;
      at = closingQuote(text, at);
    } else if (code === OPEN_ARRAY || code === OPEN_OBJECT) {
      if (levels.push(code === OPEN_ARRAY ? ARRAY : at) > MAX_JSON_LEVELS) throw new Error(TOO_DEEP);
    } else if (code === CLOSE_ARRAY || code === CLOSE_OBJECT) {
      levels.pop();
    } else if (code === COMMA && at - lastComma >= commaGap && levels.length) {
      yield { kind: 'comma', start: (lastComma = at), end: at + 1, levels };
    } else if (code === MINUS || isDigit(code)) {
      const start = at;
      let end = digitsEnd(text, at + 1);
      if (text.charCodeAt(end) === POINT) end = digitsEnd(text, end + 1);
      const hasExponent = text.charCodeAt(end) === LOWER_E || text.charCodeAt(end) === UPPER_E;
      if (hasExponent) end = matchEnd(NUMBER_CHARACTERS, text, end);
      at = end - 1;
      if ((hasExponent || end - start > SAFE_DIGITS) && isLargeValue(text, start, end)) {
        yield { kind: 'number', start, end, levels };
      }
    }
  }
}

/** The key of the current member of an object. The text up to that member must be valid JSON. */
export function keyOf(text: string, level: Level): string {
  return JSON.parse(text.slice(level, closingQuote(text, level) + 1)) as string;
}

function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(at - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}

function isLargeValue(text: string, start: number, end: number): boolean {
  const token = text.slice(start, end);
  const fitsDouble = WHOLE_NUMBER.test(token) ? Number.isSafeInteger(Number(token)) : Number.isFinite(Number(token));
  const isKey = (): boolean => matchEnd(COLON, text, end) > 0;
  return !fitsDouble && NUMBER.test(token) && !isKey();
}

/** Where a sticky pattern's match from this index ends, or 0 if it does not match. */
function matchEnd(pattern: RegExp, text: string, from: number): number {
  pattern.lastIndex = from;
  pattern.test(text);
  return pattern.lastIndex;
}

function digitsEnd(text: string, from: number): number {
  while (isDigit(text.charCodeAt(from))) from++;
  return from;
}

function isDigit(code: number): boolean {
  return code >= 0x30 && code <= 0x39;
}
