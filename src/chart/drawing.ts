/** The lines and marks of one run. */
import { isDeepStrictEqual } from 'node:util';
import type { Additions } from './additions';
import { isActiveAlarm, type Line, type Mark, type Place, type Point, type Series, type TopicSummary } from './types';

/** The panels of series. Each may hold a forecast with its band. */
const MAX_PANELS = 200;
/** More panels than this share their points, so that a chart stays quick to save. A line keeps at least a fifth of its limit. */
const DETAILED_PANELS = 40;
/** Thinning needs this many points to work with. */
const MIN_POINTS = 10;
const MAX_MARKS = 1000;

/** Makes room in a line that has more than `limit` points. */
export type Thinning = (series: Series, limit: number) => void;

/** Revisions start from the clock, so an editor that stays open during a restart sees that the data has changed. */
let lastRevision = Date.now() * 1000;

export function nextRevision(): number {
  return ++lastRevision;
}

export class Drawing {
  revision = nextRevision();
  private readonly lines = new Map<string, Series>();
  /** The titles of the panels of series, and the series themselves, in the order in which they came. */
  private readonly panels = new Set<string>();
  private readonly topicNames = new Set<string>();
  private marked: Mark[];

  constructor(
    private readonly thinning: Thinning,
    marks: Mark[] = [],
  ) {
    this.marked = marks;
    for (const mark of marks) this.note(mark);
  }

  get marks(): Mark[] {
    return [...this.marked];
  }

  get topics(): TopicSummary[] {
    const inAlarm = new Set(this.marked.filter(isActiveAlarm).map(({ topic }) => topic));
    return [...this.topicNames].map((topic) => ({ topic, inAlarm: inAlarm.has(topic) }));
  }

  get series(): Series[] {
    return [...this.lines.values()].filter(({ times }) => times.length);
  }

  /** Throws, and changes nothing, if these would be too many series. */
  checkRoom({ points, wholeLines, mark }: Additions): void {
    const places = [...points.filter(({ value }) => value !== null), ...wholeLines, ...(mark ? [mark] : [])];
    const added = places.filter(({ panel, topic }) => topic !== undefined && !this.panels.has(panel));
    if (added.length && this.panels.size + new Set(added.map(({ panel }) => panel)).size > MAX_PANELS) {
      throw new Error(`Send further topics to another chart, or clear this one: it draws at most ${MAX_PANELS} series`);
    }
  }

  /** Keeps at most `history` points to a line. */
  add({ points, wholeLines, mark, absentTopic }: Additions, history: number): void {
    const limit = Math.max(MIN_POINTS, Math.floor(history * Math.min(1, DETAILED_PANELS / this.panels.size)));
    if (absentTopic !== undefined) this.breakSignals(absentTopic);
    for (const point of points) this.addPoint(point, limit);
    for (const series of wholeLines) {
      if (series.times.length > limit) this.thinning(series, limit);
      if (series.times.length || this.lines.has(keyOf(series))) this.put(series);
    }
    if (mark) for (const place of this.placesOf(mark)) this.addMark({ ...mark, ...place });
    this.revision = nextRevision();
  }

  /** Thins the lines that have more than `limit` points. */
  reduce(limit: number): void {
    for (const series of this.series) if (series.times.length > limit) this.thinning(series, limit);
    this.revision = nextRevision();
  }

  put(series: Series): void {
    this.lines.set(keyOf(series), series);
    this.note(series);
  }

  /** Ends every line where it is, so that none is drawn across an outage. */
  breakLines(): void {
    for (const series of this.series) if (!series.ahead) insert(series, -Infinity, null);
  }

  /** Forgets what lies at this time or after it. */
  truncate(time: number): void {
    for (const series of this.series) {
      series.values.length = series.times.length = series.times.findLastIndex((other) => other < time) + 1;
    }
    this.marked = this.marked.filter((mark) => mark.time < time);
  }

  hasSameValues(other: Drawing): boolean {
    const valuesOf = ({ series }: Drawing): unknown => series.map(({ name, values }) => [name, values]);
    return isDeepStrictEqual(valuesOf(this), valuesOf(other));
  }

  private note({ panel, topic }: Place): void {
    if (topic === undefined) return;
    this.panels.add(panel);
    this.topicNames.add(topic);
  }

  /** The alarm of a whole device goes to the panels of its fields. */
  private placesOf(mark: Mark): Place[] {
    const isDevice = mark.alarm === 'silent' && !this.topicNames.has(mark.topic!);
    const fields = isDevice ? [...this.topicNames].filter((topic) => isFieldOf(topic, mark.topic!)) : [];
    return fields.length ? fields.map((topic) => ({ panel: topic, topic })) : [mark];
  }

  private breakSignals(absent: string): void {
    for (const series of this.lines.values()) {
      const isAbsent = series.topic === absent || isFieldOf(series.topic ?? '', absent);
      if (isAbsent && series.role === 'signal') insert(series, -Infinity, null);
    }
  }

  private addPoint(point: Point, limit: number): void {
    const { time, value } = point;
    let series = this.lines.get(keyOf(point));
    if (!series) {
      if (value === null) return;
      const { panel, topic, name, role } = point;
      this.put((series = { panel, ...(topic !== undefined && { topic }), name, role, times: [], values: [] }));
    }
    insert(series, time, value);
    if (series.times.length > limit) this.thinning(series, limit);
  }

  private addMark(mark: Mark): void {
    const { marked } = this;
    if (isDeepStrictEqual(mark, marked.at(-1))) return;
    const earlier = mark.alarm && marked.findLast(({ topic, alarm }) => topic === mark.topic && alarm === mark.alarm);
    // All the events of one alarm have the same time. If the clearing of an earlier alarm was missed, it ends here.
    if (earlier?.time === mark.time) return void (earlier.until = mark.until);
    if (earlier) earlier.until ??= mark.time;

    this.note(mark);
    if (marked.push(mark) <= MAX_MARKS) return;
    const oldestEnded = marked.findIndex((other) => !isActiveAlarm(other));
    marked.splice(Math.max(0, oldestEnded), 1);
  }
}

function isFieldOf(topic: string, device: string): boolean {
  return topic.startsWith(`${device}/`);
}

function keyOf({ panel, name }: Pick<Line, 'panel' | 'name'>): string {
  return `${panel}\n${name}`;
}

function insert({ times, values }: Series, time: number, value: number | null): void {
  if (value === null) {
    // A forecast line runs ahead of the clock, so its break goes after its last point.
    if (values.length === 0 || values.at(-1) === null) return;
    time = Math.max(time, times[times.length - 1] + 1);
  }
  const before = times.findLastIndex((other) => other <= time);
  if (times[before] === time && values[before] === value) return;
  times.splice(before + 1, 0, time);
  values.splice(before + 1, 0, value);
}
