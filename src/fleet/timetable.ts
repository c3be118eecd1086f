/** Limits by weekday and time of day, as the clocks of one time zone show them. */
import { describe } from '../values';
import type { Limits } from './limits';

interface Rule extends Partial<Limits> {
  /** Monday is 0. */
  days: Set<number>;
  /** Minutes from the midnight that begins one of those days. A rule that runs overnight ends beyond `DAY_MINUTES`. */
  from: number;
  to: number;
}

const DAY_MINUTES = 24 * 60;
const DAYS = ['monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday', 'sunday'];
const DAY_GROUPS: [RegExp, string][] = [
  [/\bweekdays?\b/g, 'mon-fri'],
  [/\bweekends?\b/g, 'sat-sun'],
  [/\b(daily|every ?day)\b/g, 'mon-sun'],
];
const LIMIT = /\b(min(?:imum)?|at least|max(?:imum)?|at most)\s*[:=]?\s*(\d+)(?![.:]?\d)/g;
const TIME = String.raw`(\d{1,2})(?:[:.]([0-5]\d))?\s*(am|pm)?`;
const HOURS = new RegExp(`(?<![\\d:.])${TIME}-${TIME}(?![:.]?\\d)`);
const EXAMPLE = 'weekdays 8 to 18, at least 5';

export class Timetable {
  private readonly rules: Rule[];
  private readonly clock: Intl.DateTimeFormat;

  /** One rule to a line. An empty `timeZone` is this machine's. Throws on what it cannot read. */
  constructor(text: string, timeZone: string) {
    const lines = text.split(/[\n;]/).map((line) => line.trim());
    this.rules = lines.filter(Boolean).map(readRule);
    const fields = { weekday: 'long', hour: 'numeric', minute: 'numeric', hourCycle: 'h23' } as const;
    try {
      this.clock = new Intl.DateTimeFormat('en-US', { ...fields, timeZone: timeZone || undefined });
    } catch {
      throw new Error(`Time zone must be a name such as Europe/Lisbon, but is ${describe(timeZone)}`);
    }
  }

  /** The narrowest of the rules that hold at `timestamp`. A minimum holds `leadSeconds` early, for its instances to boot. */
  limitsAt(timestamp: number, leadSeconds = 0): Partial<Limits> {
    const now = this.rulesAt(timestamp);
    const minimums = [...now, ...this.rulesAt(timestamp + leadSeconds * 1000)].flatMap(({ min }) => min ?? []);
    const maximums = now.flatMap(({ max }) => max ?? []);
    return {
      min: minimums.length ? Math.max(...minimums) : undefined,
      max: maximums.length ? Math.min(...maximums) : undefined,
    };
  }

  private rulesAt(timestamp: number): Rule[] {
    const parts = Object.fromEntries(this.clock.formatToParts(timestamp).map(({ type, value }) => [type, value]));
    const today = DAYS.indexOf(parts.weekday.toLowerCase());
    const yesterday = (today + DAYS.length - 1) % DAYS.length;
    const minute = 60 * Number(parts.hour) + Number(parts.minute);
    return this.rules.filter(
      ({ days, from, to }) =>
        (days.has(today) && minute >= from && minute < to) || (days.has(yesterday) && minute + DAY_MINUTES < to),
    );
  }
}

function readRule(line: string): Rule {
  const refuse = (problem: string): never => {
    throw new Error(`Timetable: write ${describe(line)} like "${EXAMPLE}": ${problem}`);
  };
  let rest = line.toLowerCase().replace(/\s*(?:[-–—]|\bto\b)\s*/g, '-');
  for (const [words, range] of DAY_GROUPS) rest = rest.replace(words, range);

  const limits: Partial<Limits> = {};
  for (const [, word, count] of rest.matchAll(LIMIT)) limits[/min|least/.test(word) ? 'min' : 'max'] = Number(count);
  if (!Object.keys(limits).length) refuse('it has no "at least" or "at most" with a whole number');
  if ((limits.min ?? 0) > (limits.max ?? Infinity)) refuse('its minimum is above its maximum');
  rest = rest.replace(LIMIT, '');

  const hours = HOURS.exec(rest);
  const [from, to] = hours ? [minuteOf(hours.slice(1, 4)), minuteOf(hours.slice(4, 7))] : [0, DAY_MINUTES];
  if (from >= DAY_MINUTES || to > DAY_MINUTES) refuse('a day has 24 hours');
  if (from === to) refuse('it ends when it begins');

  const words = rest.replace(HOURS, '').match(/[^\s,:]+/g) ?? [];
  const named = words.filter((word) => !/^(and|from|on|instances?)$/.test(word));
  const days = named.flatMap((word) => daysOf(word) ?? refuse(`"${word}" is no day and no range of hours`));
  return { ...limits, days: new Set(days.length ? days : DAYS.keys()), from, to: to > from ? to : to + DAY_MINUTES };
}

function minuteOf([hour, minute = '0', half]: (string | undefined)[]): number {
  const hours = half ? (Number(hour) % 12) + (half === 'pm' ? 12 : 0) : Number(hour);
  return 60 * hours + Number(minute);
}

/** A day, by two or more of its first letters, or a range such as `fri-mon`. */
function daysOf(word: string): number[] | undefined {
  const ends = word.split('-').map((name) => DAYS.findIndex((day) => name.length > 1 && `${day}s`.startsWith(name)));
  if (ends.length > 2 || ends.includes(-1)) return undefined;
  const [first, last = first] = ends;
  const length = ((last - first + DAYS.length) % DAYS.length) + 1;
  return Array.from({ length }, (_, offset) => (first + offset) % DAYS.length);
}
