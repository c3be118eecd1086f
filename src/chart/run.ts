import type { Point } from './points';
import type { RunData, Series } from './types';

const MOST_LINES = 40;

interface Track {
  series: Series;
  /** One point in `stride` is kept, and `skipped` have passed since the last. */
  stride: number;
  skipped: number;
}

/**
 * The lines of one run, each of at most `limit` points. A named run is an experiment, to be seen whole, so a full line
 * drops every other point. A run without a name never ends, so a full line drops its oldest.
 */
export class Run {
  revision = 0;
  complete = false;
  private readonly tracks = new Map<string, Track>();

  constructor(
    readonly name: string,
    readonly start: number,
    public latest = start,
  ) {}

  add(points: Point[], limit: number): void {
    const keys = points.map(({ panel, name }) => `${panel}\n${name}`);
    if (this.tracks.size + keys.filter((key) => !this.tracks.has(key)).length > MOST_LINES) {
      throw new Error(`a chart draws at most ${MOST_LINES} lines for each run; send further topics to another chart`);
    }
    points.forEach(({ time, value, ...line }, index) => {
      let track = this.tracks.get(keys[index]);
      if (!track)
        this.tracks.set(keys[index], (track = { series: { ...line, times: [], values: [] }, stride: 1, skipped: 0 }));
      if (++track.skipped < track.stride) return;
      track.skipped = 0;
      insert(track.series, time, value);
      if (track.series.times.length > limit) this.makeRoom(track, limit);
    });
  }

  data(): RunData {
    const series = [...this.tracks.values()].map((track) => track.series).filter(({ times }) => times.length);
    return { name: this.name, start: this.start, series };
  }

  private makeRoom(track: Track, limit: number): void {
    const { series } = track;
    // The oldest go a tenth at a time, which keeps the cost of a point constant.
    const keep = this.name
      ? (_: unknown, at: number) => at % 2 === 0
      : (_: unknown, at: number) => at > series.times.length - 0.9 * limit;
    series.values = series.values.filter(keep);
    series.times = series.times.filter(keep);
    if (this.name) track.stride *= 2;
  }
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
