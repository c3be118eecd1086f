import { describe, isRecord, shorten } from '../values';
import { isReset, type Message } from '../messages';
import type { Point } from './points';
import { Run } from './run';
import type { ChartIndex, Row, RunData } from './types';

const MOST_RUNS = 50;
const MOST_ROWS = 500;
const MOST_COLUMNS = 40;

/** Revisions start from the clock, so an editor that outlives a restart never takes new data for old. */
let revision = Date.now() * 1000;

function runOf({ run }: Message): string {
  return typeof run === 'string' || typeof run === 'number' ? shorten(String(run), 100) : '';
}

/** All that one chart shows: its latest runs and its table. */
export class History {
  rows: Row[] = [];
  private tableRevision = 0;
  private readonly runs = new Map<string, Run>();

  /** Keeps at most `limit` points to a line. */
  add(msg: Message, time: number, points: Point[], limit: number): void {
    const name = runOf(msg);
    let run = this.runs.get(name);
    // A simulated plant's clock runs ahead of the real one, and falls back when the plant starts again.
    const restarted = run && time < run.latest && (msg.fleet ?? msg.consumer) && name === '';
    if (!run || restarted || (name && isReset(msg) && time !== run.latest) || (run.complete && time !== run.latest)) {
      this.runs.delete(name);
      this.runs.set(name, (run = new Run(name, time)));
      if (this.runs.size > MOST_RUNS) this.runs.delete([...this.runs.keys()][0]);
    }
    run.add(points, limit);
    run.latest = time;
    run.complete ||= msg.complete === true && name !== '';
    run.revision = ++revision;
  }

  setTable(rows: unknown[]): void {
    if (rows.length > MOST_ROWS) throw new Error(`a table has at most ${MOST_ROWS} rows, but this has ${rows.length}`);
    this.rows = rows.map(toRow);
    this.tableRevision = ++revision;
  }

  /** Forgets the run that the message names, or else everything. */
  reset(msg: Message = {}): void {
    if (runOf(msg)) return void this.runs.delete(runOf(msg));
    this.runs.clear();
    this.setTable([]);
  }

  index(): Pick<ChartIndex, 'runs' | 'tableRevision'> {
    const runs = [...this.runs.values()].map(({ name, revision }) => ({ name, revision }));
    return { runs, tableRevision: this.tableRevision };
  }

  run(name: string): RunData | undefined {
    return this.runs.get(name)?.data();
  }
}

function toRow(row: unknown): Row {
  if (!isRecord(row)) throw new Error(`a table is an array of objects, but this one holds ${describe(row)}`);
  const cells = Object.entries(row);
  if (cells.length > MOST_COLUMNS) throw new Error(`a table has at most ${MOST_COLUMNS} columns`);
  return Object.fromEntries(cells.map(([column, cell]) => [shorten(column, 100), toCell(cell)]));
}

function toCell(cell: unknown): Row[string] {
  if (typeof cell === 'string') return shorten(cell, 200);
  if (typeof cell === 'number' || typeof cell === 'boolean') return cell;
  return cell == null ? null : describe(cell);
}
