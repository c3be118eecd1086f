/** The lines and marks of one run. */
import { isDeepStrictEqual } from 'node:util';
import type { Additions } from './additions';
import type { Line, Mark, Point, Series } from './types';

/** Each may bring a forecast with its band, which is not counted. */
const MOST_SIGNALS = 40;
const MOST_MARKS = 1000;

/** Makes room in a line that has more than `limit` points. */
export type Thinning = (series: Series, limit: number) => void;

/** Revisions start from the clock, so an editor that outlives a restart never takes new data for old. */
let lastRevision = Date.now() * 1000;

export function nextRevision(): number {
  return ++lastRevision;
}

export class Drawing {
  revision = nextRevision();
  private readonly lines = new Map<string, Series>();

  constructor(
    private readonly thinning: Thinning,
    public marks: Mark[] = [],
  ) {}

  get series(): Series[] {
    return [...this.lines.values()].filter(({ times }) => times.length);
  }

  /** Throws, and changes nothing, if these would be too many lines. */
  checkRoom({ points, wholeLines }: Additions): void {
    const isSignal = ({ role }: Line): boolean => role === 'signal';
    const added = [...points, ...wholeLines].filter((line) => isSignal(line) && !this.lines.has(keyOf(line)));
    if (added.length && [...this.lines.values()].filter(isSignal).length + added.length > MOST_SIGNALS) {
      throw new Error(
        `Send further topics to another chart, or clear this one: it draws at most ${MOST_SIGNALS} lines`,
      );
    }
  }

  /** Keeps at most `limit` points to a line. */
  add({ points, wholeLines, mark }: Additions, limit: number): void {
    for (const point of points) this.addPoint(point, limit);
    for (const series of wholeLines) {
      if (series.times.length > limit) this.thinning(series, limit);
      if (series.times.length || this.lines.has(keyOf(series))) this.put(series);
    }
    if (mark) this.addMark(mark);
    this.revision = nextRevision();
  }

  /** Thins the lines that have more than `limit` points. */
  reduce(limit: number): void {
    for (const series of this.series) if (series.times.length > limit) this.thinning(series, limit);
    this.revision = nextRevision();
  }

  put(series: Series): void {
    this.lines.set(keyOf(series), series);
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
    this.marks = this.marks.filter((mark) => mark.time < time);
  }

  hasSameValues(other: Drawing): boolean {
    const valuesOf = ({ series }: Drawing): unknown => series.map(({ name, values }) => [name, values]);
    return isDeepStrictEqual(valuesOf(this), valuesOf(other));
  }

  private addPoint({ panel, name, role, time, value }: Point, limit: number): void {
    let series = this.lines.get(keyOf({ panel, name }));
    if (!series && value === null) return;
    if (!series) this.put((series = { panel, name, role, times: [], values: [] }));
    insert(series, time, value);
    if (series.times.length > limit) this.thinning(series, limit);
  }

  private addMark(mark: Mark): void {
    if (isDeepStrictEqual(mark, this.marks.at(-1))) return;
    this.marks.push(mark);
    if (this.marks.length > MOST_MARKS) this.marks.shift();
  }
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
