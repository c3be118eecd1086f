/** What was done to a fleet: when, from how many instances to how many, why, and on what readings. */
import * as v from 'valibot';
import type { Message } from '../messages';
import { parseInSlices } from '../runtime/parse-in-slices';
import type { State } from '../runtime/state-file';
import { isRecord, shorten } from '../values';
import { isTime } from '../messages/time';
import type { DecisionRecord } from '../chart/types';

/** A year of one change an hour, with room to spare, in about 3 MB. */
export const MAX_DECISIONS = 10_000;
const MAX_READINGS = 20;
const MAX_TEXT_LENGTH = 300;
const VERSION = 1;

const savedHistory = v.object({ version: v.literal(VERSION), entries: v.array(v.unknown()) });
const savedRecord = v.object({
  time: v.custom<number>(isTime),
  from: v.number(),
  to: v.number(),
  reason: v.string(),
  readings: v.record(v.string(), v.number()),
  run: v.optional(v.string()),
  dryRun: v.optional(v.boolean()),
});

export type CountChange = Pick<DecisionRecord, 'from' | 'to' | 'reason' | 'dryRun'>;

export class DecisionHistory {
  /** Rises with every change. */
  revision = 0;

  /** `records` are oldest first. */
  constructor(private records: DecisionRecord[] = []) {}

  static async restore(saved: unknown): Promise<DecisionHistory> {
    return new DecisionHistory(await parseInSlices(savedRecord, v.parse(savedHistory, saved).entries));
  }

  get count(): number {
    return this.records.length;
  }

  /** `msg` asked for the change. A dry run asks for the same one at every sample, which is recorded once. */
  add(msg: Message, change: CountChange, now: number): void {
    const last = this.records.at(-1);
    if (change.dryRun && last?.dryRun && last.from === change.from && last.to === change.to) return;

    this.records.push({
      time: isTime(msg.timestamp) ? msg.timestamp : now,
      ...change,
      reason: shorten(change.reason, MAX_TEXT_LENGTH),
      readings: readingsOf(msg),
      ...(typeof msg.run === 'string' && { run: shorten(msg.run, MAX_TEXT_LENGTH) }),
    });
    if (this.records.length > MAX_DECISIONS) this.records.shift();
    this.revision++;
  }

  /** Newest first. */
  latest(count: number): DecisionRecord[] {
    return this.records.slice(Math.max(0, this.records.length - count)).reverse();
  }

  clear(): void {
    this.records = [];
    this.revision++;
  }

  state(): State {
    return { version: VERSION, entries: [...this.records] };
  }
}

/** The sample's figures, and what the policy made of them. */
function readingsOf({ decision, forecast, smoothed }: Message): DecisionRecord['readings'] {
  if (!isRecord(decision)) return {};
  const { readings, demand, outlook, wait } = decision;
  const figures = Object.entries({
    ...(isRecord(readings) && readings),
    aged: smoothed,
    forecast: isRecord(forecast) && forecast.value,
    demand,
    demandForecast: isRecord(outlook) && outlook.value,
    wait,
  });
  const numbers = figures.filter(([, value]) => Number.isFinite(value)).slice(0, MAX_READINGS);
  return Object.fromEntries(numbers.map(([name, value]) => [shorten(name, 40), Number(Number(value).toPrecision(6))]));
}
