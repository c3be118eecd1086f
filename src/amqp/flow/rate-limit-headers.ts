/** What the headers of an HTTP answer say about when to call again. */
import { isRecord, parseNumber } from '../../values';

/** A longer wait is more likely a wrong clock or unit than meant. Trying early costs only another refusal. */
const MAX_WAIT_SECONDS = 86_400;
/** A number above these is a time since 1970, and not a duration. Both stand for September 2001. */
const EPOCH = { seconds: 1e9, milliseconds: 1e12 };

/** `X-RateLimit-Remaining`, `RateLimit-Remaining`, `X-Rate-Limit-Remaining`, `x-ratelimit-remaining-tokens` and the like. */
const REMAINING = /rate-?limit-(.*-)?remaining/;
/** The IETF's single header: `limit=100, remaining=0, reset=30` in its early drafts, and `"day";r=0;t=30` later. */
const USED_UP = /\b(?:remaining|r)=0\b[^"]*?\b(?:reset|t)=(\d+)/;
/** A duration in the notation of Go, such as `6m0s` or `20ms`. */
const DURATION_PART = /([\d.]+)(ms|s|m|h)/g;
const UNIT_SECONDS: Record<string, number> = { ms: 0.001, s: 1, m: 60, h: 3600 };

export interface RateLimit {
  /** The headers say that a quota is used up, or name a time to wait. */
  isLimited: boolean;
  seconds: number | undefined;
}

/** `timeOfDay` is in milliseconds. The answer's own `Date` is preferred, so a wrong clock on either side does no harm. */
export function readRateLimit(given: unknown, timeOfDay: number): RateLimit {
  const entries = Object.entries(isRecord(given) ? given : {});
  const headers = new Map(entries.map(([name, value]) => [name.toLowerCase(), String(value).trim()]));
  const now = parseDate(headers.get('date') ?? '') || timeOfDay;
  const read = (name: string): number => secondsUntil(headers.get(name) ?? '', now);

  const milliseconds = parseNumber(headers.get('retry-after-ms') ?? headers.get('x-ms-retry-after-ms'));
  const named = milliseconds === undefined ? read('retry-after') : milliseconds / 1000;
  const usedUp = [...headers.keys()].filter((name) => REMAINING.test(name) && parseNumber(headers.get(name)) === 0);
  const resets = usedUp.map((name) => read(name.replace('remaining', 'reset')));
  const structured = USED_UP.exec(headers.get('ratelimit') ?? '');
  if (structured) resets.push(Number(structured[1]));

  const seconds = named > 0 ? named : Math.max(...resets.filter((reset) => reset > 0));
  return {
    isLimited: headers.has('retry-after') || milliseconds !== undefined || resets.length > 0,
    seconds: seconds > 0 ? Math.min(seconds, MAX_WAIT_SECONDS) : undefined,
  };
}

/** Reads seconds, a time since 1970, a duration or a date. Gives `NaN` for anything else. */
function secondsUntil(text: string, now: number): number {
  const number = parseNumber(text);
  if (number !== undefined) {
    if (number > EPOCH.milliseconds) return (number - now) / 1000;
    return number > EPOCH.seconds ? number - now / 1000 : number;
  }
  if (!text || text.replace(DURATION_PART, '')) return (parseDate(text) - now) / 1000;
  return [...text.matchAll(DURATION_PART)].reduce(
    (sum, [, count, unit]) => sum + Number(count) * UNIT_SECONDS[unit],
    0,
  );
}

/** HTTP's oldest form, `Sun Nov  6 08:49:37 1994`, names no zone. It is in UTC, which `Date.parse` does not assume. */
function parseDate(text: string): number {
  return Date.parse(/:\d\d \d{4}$/.test(text) ? `${text} GMT` : text);
}
