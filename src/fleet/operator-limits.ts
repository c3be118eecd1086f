/** The limits that an operator sets on top of a fleet's own: by messages, until they expire, and by a timetable. */
import * as v from 'valibot';
import type { Message } from '../messages';
import { parseTime } from '../messages/time';
import { finite } from '../schemas';
import { describe, isClock, parseNumber } from '../values';
import type { Limits } from './limits';
import type { Timetable } from './timetable';

const BOUNDS = ['min', 'max'] as const;

const temporaryLimit = v.optional(v.object({ count: v.pipe(v.number(), v.integer(), v.minValue(0)), until: finite }));
const savedSchema = v.object({ version: v.literal(1), min: temporaryLimit, max: temporaryLimit });

/** Each `until` is a timestamp, since a limit outlasts a restart. */
export type TemporaryLimits = v.InferOutput<typeof savedSchema>;

export function restoreTemporaryLimits(saved: unknown): TemporaryLimits {
  return v.parse(savedSchema, saved);
}

export function setsLimits(msg: Message): boolean {
  return msg.min !== undefined || msg.max !== undefined;
}

export class OperatorLimits {
  constructor(
    private readonly timetable: Timetable | undefined,
    /** How long a message's limit lasts unless it says. */
    private readonly usualSeconds: number,
    public temporary: TemporaryLimits = { version: 1 },
  ) {}

  /** Takes `msg.min` and `msg.max`, of which `null` lifts one. A message that it refuses changes nothing. */
  take(msg: Message, now: number): void {
    const until = readExpiry(msg.until, now) ?? now + this.usualSeconds * 1000;
    const next = { ...this.temporary };
    for (const bound of BOUNDS) {
      if (msg[bound] === null || msg[bound] === '') next[bound] = undefined;
      else if (msg[bound] !== undefined) next[bound] = { count: readLimit(msg[bound], bound), until };
    }
    if (next.min && next.max && next.min.count > next.max.count) {
      if (msg.min === undefined) next.min = undefined;
      else if (msg.max === undefined) next.max = undefined;
      else throw new Error(`msg.min must be at most msg.max (${next.max.count}), but is ${next.min.count}`);
    }
    this.temporary = next;
  }

  /** A message's limit replaces the timetable's limit. A message's maximum also lowers the timetable's minimum. */
  at(now: number, bootSeconds: number): Partial<Limits> {
    const scheduled = this.timetable?.limitsAt(now, bootSeconds) ?? {};
    const [min, max] = BOUNDS.map((bound) => {
      const limit = this.temporary[bound];
      return limit && now < limit.until ? limit.count : undefined;
    });
    const scheduledMin = scheduled.min === undefined ? undefined : Math.min(scheduled.min, max ?? Infinity);
    return { min: min ?? scheduledMin, max: max ?? scheduled.max };
  }
}

/** "at least 2, at most 5", or nothing. */
export function describeLimits({ min, max }: Partial<Limits>): string {
  return [min === undefined ? '' : `at least ${min}`, max === undefined ? '' : `at most ${max}`]
    .filter(Boolean)
    .join(', ');
}

function readLimit(value: unknown, bound: keyof Limits): number {
  const count = parseNumber(value);
  if (count !== undefined && Number.isInteger(count) && count >= 0 && !isClock(count)) return count;
  throw new Error(
    `msg.${bound} must be a whole number of instances, or null to remove the limit, but is ${describe(value)}`,
  );
}

function readExpiry(value: unknown, now: number): number | undefined {
  if (value == null || value === '') return undefined;
  const until = parseTime(value);
  if (until !== undefined && until > now) return until;
  throw new Error(
    `msg.until must be a time in the future, in milliseconds or like 2030-01-31T18:00Z, but is ${describe(value)}`,
  );
}
