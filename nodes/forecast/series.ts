/** What the forecasting nodes share: reading the value from a message, and saving the series. */
import * as v from 'valibot';
import { entrySchema, marksOf, MAX_TOPICS, Topics, type SeriesInput } from '../../src/forecast/topics';
import { isCommand, type Message } from '../../src/messages';
import { partsOf, type SeriesPart } from '../../src/messages/fields';
import { fieldsOf, hasFields, isGap, readValue } from '../../src/messages/readings';
import { isBlank, readSeries } from '../../src/messages/series';
import { stampOf } from '../../src/messages/time';
import { parseInSlices } from '../../src/runtime/parse-in-slices';
import type { State } from '../../src/runtime/state-file';
import { parseNumber } from '../../src/values';
import type { Host } from '../kit/define';
import type { Memory } from '../kit/memory';
import { keepSaving } from '../kit/saving';
import { text } from '../kit/settings';

const VERSION = 1;
/** Large state is saved less often than each minute, so that a gateway's memory card takes about 1 GB a day at most. */
const SAVED_VALUES_PER_SECOND = 600;
/** The longest time between two saves, which is the most that a power cut can lose. */
const MAX_UNSAVED_SECONDS = 1800;

const stateSchema = v.object({ version: v.literal(VERSION), property: v.string(), entries: v.array(v.unknown()) });

export const propertySetting = text({
  label: 'Property',
  help: 'The message property that holds the value, such as payload.temperature. If it holds an object, each numeric field is a series.',
  default: 'payload',
});

/** Gives one part for each series in the message. A command whose payload has no numeric field gives one empty part. */
export function seriesIn(msg: Message, property: string, host: Host): SeriesPart[] {
  const raw = host.property(msg, property);
  const hasNoValue = isCommand(msg, null) && hasFields(raw) && !fieldsOf(raw, `msg.${property}`).length;
  return hasNoValue ? [{ msg, raw: undefined }] : partsOf(msg, raw, `msg.${property}`, Date.now());
}

/** Handles every part, also after one has failed, and then throws the first error. */
export async function forEachPart(parts: SeriesPart[], handle: (part: SeriesPart) => Promise<void>): Promise<void> {
  if (parts.length === 1) return handle(parts[0]);
  const failed = (await Promise.allSettled(parts.map(handle))).find((outcome) => outcome.status === 'rejected');
  if (failed) throw failed.reason;
}

export function readInput({ msg, raw, parent }: SeriesPart, property: string): SeriesInput {
  const [marks, now, where] = [marksOf(msg, parent), Date.now(), `msg.${property}`];
  if (Array.isArray(raw)) {
    if (!raw.length) throw new Error(`${where} is an empty array`);
    return { marks, now, array: { ...readSeries(raw, where), time: stampOf(msg) ?? now } };
  }
  const past = msg.history == null ? undefined : readSeries(msg.history, 'msg.history');
  if ((past && isBlank(raw, now)) || isGap(raw) || isOnlyCommand(msg, raw, now)) return { marks, now, past };
  const value = readValue(raw, where, now);
  const stamp = stampOf(msg);
  return { marks, now, past, observation: { value, time: stamp ?? now, stamped: stamp !== undefined } };
}

/** Whether the message is a reset or a command for a later node, and has no value. */
export function isOnlyCommand(msg: Message, raw: unknown, now: number): boolean {
  return isCommand(msg, null) && (parseNumber(raw) === undefined || isBlank(raw, now));
}

export function showCommand({ marks, past }: Pick<SeriesInput, 'marks' | 'past'>, host: Host): void {
  if (past || marks.reset)
    host.status.idle(about(marks.topic, past ? `loaded ${past.values.length} past values` : 'reset'));
}

export function showKept(count: number, host: Host): void {
  host.status.idle(count ? `${count} series kept` : 'no samples yet');
}

/** A status text, followed by its topic if it has one. */
export function about(topic: string, status: string): string {
  return topic ? `${status} · ${topic}` : status;
}

/** The saved series of one node. They are dropped if the Property setting has changed. */
export class SeriesMemory {
  /** To be set whenever a series changes. */
  changed = false;
  private readonly memory: Memory;
  private readonly property: string;

  constructor(host: Host, { property, store }: { property: string; store: string }) {
    this.memory = host.memory(store);
    this.property = property;
  }

  /** `restore` throws if an entry is damaged. */
  load<Restored>(restore: (entries: unknown[]) => Promise<Restored>): Promise<Restored | undefined> {
    return this.memory.load((saved) => {
      const { property, entries } = v.parse(stateSchema, saved);
      return restore(property === this.property ? entries : []);
    });
  }

  /** Saves regularly. The returned function saves once more and stops. `size` gives the approximate number of values. */
  keepSaving(entries: () => State['entries'], size: () => number): () => Promise<void> {
    let savedAt = performance.now();
    let closing = false;
    const stop = keepSaving(this.memory, () => {
      const seconds = (performance.now() - savedAt) / 1000;
      const due = closing || seconds >= Math.min(size() / SAVED_VALUES_PER_SECOND, MAX_UNSAVED_SECONDS);
      const all = this.changed && due ? entries() : undefined;
      if (!all) return undefined;
      [this.changed, savedAt] = [false, performance.now()];
      return { version: VERSION, property: this.property, entries: all };
    });
    return async () => {
      closing = true;
      await stop();
      await this.memory.written;
    };
  }
}

export interface SeriesKind<Series> {
  schema: v.GenericSchema<unknown, Series>;
  create: () => Series;
  sizeOf: (series: Series) => number;
  maxTopics?: number;
}

/** Restores series that live in this thread, and keeps saving them until `close`. */
export async function keepTopics<Series>(
  memory: SeriesMemory,
  { schema, create, sizeOf, maxTopics = MAX_TOPICS }: SeriesKind<Series>,
): Promise<{ topics: Topics<Series>; close: () => Promise<void> }> {
  const pair = v.tuple([v.string(), entrySchema(schema)]);
  const saved = await memory.load((entries) => parseInSlices(pair, entries));
  const topics = new Topics(create, maxTopics, saved);
  const size = (): number => [...topics.entries.values()].reduce((sum, { series }) => sum + sizeOf(series), 0);
  return { topics, close: memory.keepSaving(() => [...topics.entries], size) };
}
