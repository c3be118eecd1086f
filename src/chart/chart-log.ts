/** All that one chart shows: its live data, its runs and its table. */
import type { Message } from '../messages';
import type { Additions } from './additions';
import { Drawing, nextRevision } from './drawing';
import type { Setup } from './labels';
import { LiveData } from './live-data';
import { isFromLoop } from './points';
import { RunList, runNameOf } from './run-list';
import { NO_TABLE, type ScoreTable } from './table';
import { thinEvenly } from './thinning';
import type { ChartIndex, Place, RunData, RunSummary } from './types';

/** Enough to play the thesis's 21 controllers nine times. */
const MAX_RUNS = 200;
/** Older runs keep fewer points, so that a full chart is quick to save. They still have one for each pixel of the sidebar. */
const DETAILED_RUNS = 20;
const OLDER_RUN_POINTS = 400;

export class ChartLog {
  live: LiveData | undefined;
  readonly runs: RunList<Drawing>;
  table = NO_TABLE;
  clearings = 0;
  /** Changes with anything that is saved. */
  revision = 0;
  private tableRevision = nextRevision();

  constructor(readSetup: () => Setup) {
    this.runs = new RunList({ limit: MAX_RUNS, readSetup, isSame: (one, other) => one.hasSameValues(other) });
  }

  /** Keeps at most `limit` points to a line. */
  add(msg: Message, additions: Additions, limit: number, now: number): void {
    const name = runNameOf(msg);
    const { time } = additions;
    this.revision++;
    if (name === undefined) {
      this.live ??= new LiveData({ start: time, latest: time, interval: 0, receivedAt: now });
      return this.live.add(additions, isFromLoop(msg), limit, now);
    }

    let run = this.runs.continuedBy(name, msg, time);
    if (msg.warmup === true) return;
    if (!run || time < run.header.start) {
      run = this.runs.begin(name, msg, time, new Drawing(thinEvenly));
      this.runs.runs.at(-DETAILED_RUNS - 1)?.content.reduce(OLDER_RUN_POINTS);
    }
    run.content.checkRoom(additions);
    run.content.add(additions, limit);
    this.runs.advance(run, msg, time);
  }

  setTable(table: ScoreTable): void {
    this.table = table;
    this.tableRevision = nextRevision();
    this.revision++;
  }

  /** Forgets the runs of this name, or else everything. */
  clear(name?: string): void {
    this.runs.forget(name);
    this.revision++;
    if (name !== undefined) return;
    this.live = undefined;
    this.clearings++;
    this.setTable(NO_TABLE);
  }

  index(now: number): Omit<ChartIndex, 'id' | 'title'> {
    const { live, clearings, tableRevision } = this;
    const { runs, labels } = this.runs;
    const summaries = runs.map(({ header, content }, index): RunSummary => {
      const unfinished = header.progress !== 'complete';
      return { id: header.id, name: labels[index], revision: content.revision, unfinished, topics: content.topics };
    });
    if (live) {
      const { revision, topics } = live.drawing;
      summaries.unshift({ id: 0, name: '', revision, unfinished: false, topics });
    }
    return { clearings, runs: summaries, silent: !!live?.isSilent(now), tableRevision, tableLayout: this.table.layout };
  }

  /** By its label, which is empty for the live data. `wanted` chooses series by their positions in the run's `topics`. */
  run(name: string, wanted?: number[]): RunData | undefined {
    const kept = this.runs.runs[this.runs.labels.indexOf(name)];
    const span = name ? kept?.header : this.live?.timeline;
    const drawing = name ? kept?.content : this.live?.drawing;
    if (!span || !drawing) return undefined;

    const all = drawing.topics.map(({ topic }) => topic);
    const topics = new Set(wanted?.map((position) => all[position]) ?? all);
    const isWanted = ({ topic }: Place): boolean => topic === undefined || topics.has(topic);
    const { start, latest } = span;
    return { name, start, latest, series: drawing.series.filter(isWanted), marks: drawing.marks.filter(isWanted) };
  }
}
