/** One series for each topic, and the rules by which a series starts again. */
import * as v from 'valibot';
import { isReset, type Message } from '../messages';
import { isPresentTime, readName } from '../messages/readings';
import type { Observation, SampleColumns } from '../messages/series';
import { HOUR_MS } from '../messages/time';
import { isRecord, parseNumber } from '../values';

export const MAX_TOPICS = 10_000;
/** When there are too many topics, a topic that has been silent for this long is removed. */
export const STALE_MS = HOUR_MS;

/** What a message says about the series it belongs to. */
export interface SeriesMarks {
  topic: string;
  /** The topic of the whole message, if this series is one of its fields. */
  parent?: string;
  reset: boolean;
  run: string;
  ready?: number;
  /** Instances are booting or draining. */
  changing: boolean;
}

/** What a message brings. With neither an `array` nor an `observation`, it is a command. */
export interface SeriesInput {
  marks: SeriesMarks;
  now: number;
  /** An array is forecast at once, and belongs to no series. If it has no times, `time` is the time of its last value. */
  array?: SampleColumns & { time: number };
  /** A history, which replaces the topic's series. */
  past?: SampleColumns;
  observation?: Observation;
}

export interface TopicEntry<Series> {
  series: Series;
  run: string;
  ready?: number;
  parent?: string;
  seen: number;
}

export function entrySchema<Series>(
  series: v.GenericSchema<unknown, Series>,
): v.GenericSchema<unknown, TopicEntry<Series>> {
  return v.object({
    series,
    run: v.string(),
    ready: v.optional(v.number()),
    parent: v.optional(v.string()),
    seen: v.number(),
  });
}

/** Whether a saved series has its times in seconds. Version 0.2.0 saved such times as if they were milliseconds. */
export function isInSeconds(latest: number | undefined, seen: number): boolean {
  return latest !== undefined && isPresentTime(1000 * latest, seen);
}

export function marksOf(msg: Message, parent?: string): SeriesMarks {
  const fleet = isRecord(msg.fleet) ? msg.fleet : {};
  return {
    topic: readName(msg.topic, 'msg.topic'),
    parent,
    reset: isReset(msg),
    run: readName(msg.run, 'msg.run'),
    ready: parseNumber(fleet.ready),
    changing: Boolean(parseNumber(fleet.booting) || parseNumber(fleet.draining)),
  };
}

export class Topics<Series> {
  /** The topic with the oldest last sample comes first. */
  readonly entries: Map<string, TopicEntry<Series>>;

  constructor(
    private readonly create: () => Series,
    private readonly limit: number,
    saved: [string, TopicEntry<Series>][] = [],
  ) {
    this.entries = new Map(saved.slice(-limit));
  }

  /** Applies a message's `reset` to its topic and that topic's fields. Without a topic, it clears all series. */
  applyReset({ reset, topic }: SeriesMarks): void {
    if (!reset) return;
    for (const [own, { parent }] of this.entries) {
      if (!topic || own === topic || parent === topic) this.entries.delete(own);
    }
  }

  /**
   * Returns the series in which to record a sample. As in the Proliot paper, there is none while the fleet changes, and
   * the series starts again afterwards. The CPU load of the old fleet says nothing about the CPU load of the new fleet.
   */
  seriesFor(marks: SeriesMarks, now: number): Series | undefined {
    const { topic, run, ready, parent } = marks;
    this.applyReset(marks);
    const old = this.entries.get(topic);
    this.entries.delete(topic);
    if (marks.changing) return undefined;
    if (this.entries.size >= this.limit) this.evict(now);
    const continues = old?.run === run && (old.ready ?? ready) === (ready ?? old.ready);
    const series = continues ? old.series : this.create();
    this.entries.set(topic, { series, run, ready: ready ?? old?.ready, parent, seen: now });
    return series;
  }

  private evict(now: number): void {
    const [[topic, { seen }]] = this.entries;
    if (now - seen < STALE_MS) {
      throw new Error(`Too many topics: ${this.limit} are in use, and each value of msg.topic is a series of its own`);
    }
    this.entries.delete(topic);
  }
}
