import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import * as v from 'valibot';
import { splitLabel, type Setup } from '../chart/labels';
import { RunList, runNameOf, savedHeader, type KeptRun } from '../chart/run-list';
import { MAX_ROWS } from '../chart/table';
import type { Row, TableLayout } from '../chart/types';
import type { Message } from '../messages';
import { parseInSlices } from '../runtime/parse-in-slices';
import type { State } from '../runtime/state-file';
import { isRecord, parseNumber } from '../values';
import { readScoredSample, RunScore, savedScore, type PlantKind, type ScoreOptions } from './run-score';

export interface ScoreboardOptions extends ScoreOptions {
  /** Run → column → the value to show beside ours. */
  reference: Record<string, unknown>;
}

const VERSION = 1;
const UNNAMED = 'run';

/** The figure by which runs are ranked, lowest first. */
const RANKED_BY: Record<PlantKind, string> = { fleet: 'cost', consumer: 'rmse', other: 'rmse' };

/** The unit of what a controller measures is known for a consumer only. */
const RATE = 'msg/s';

/** The key, title and unit of each column, in order of importance. */
const COLUMNS = [
  ['cost', 'cost', '× demand'],
  ['lostDemand', 'loss', '%'],
  ['instanceHours', 'instance-hours', ''],
  ['saturation', 'saturation', 's'],
  ['response', 'response', 'ms'],
  ['lost', 'lost', 'req.'],
  ['energy', 'energy', 'inst.·s'],
  ['actions', 'actions', ''],
  ['instanceSeconds', 'paid for', 'inst.·s'],
  ['rmse', 'RMSE', RATE],
  ['deviation', 'deviation', RATE],
  ['overshoot', 'overshoot', '%'],
  ['settling', 'settling', 's'],
  ['unsettled', 'unsettled', 'setpoints'],
];

const savedBoard = v.object({ version: v.literal(VERSION), entries: v.array(v.unknown()) });
const savedRun = v.object({ header: savedHeader, score: savedScore });

/** Keeps a score for each run. */
export class Scoreboard {
  /** Changes with anything that is saved. */
  revision = 0;
  private readonly list: RunList<RunScore>;

  constructor(
    private readonly options: ScoreboardOptions,
    readSetup: () => Setup,
  ) {
    const isSame = (one: RunScore, other: RunScore): boolean =>
      one.scored === other.scored && isDeepStrictEqual(one.figures, other.figures);
    this.list = new RunList({ limit: MAX_ROWS, readSetup, isSame });
  }

  /** Throws if the state is damaged. */
  static async restore(saved: unknown, options: ScoreboardOptions, readSetup: () => Setup): Promise<Scoreboard> {
    const board = new Scoreboard(options, readSetup);
    for (const { header, score } of await parseInSlices(savedRun, v.parse(savedBoard, saved).entries)) {
      // If the method was not saved, only runs with all the same settings are known to share it.
      const method = score.method ?? digestOf(header.setup);
      board.list.restore(header, RunScore.restore({ ...score, method }, options));
    }
    board.list.checkSetup();
    return board;
  }

  /** Forgets the runs of this name, or else every run. */
  clear(name?: string): void {
    this.list.forget(name);
    this.revision++;
  }

  /** Returns the number of samples in the run. A sample that is older than the run's latest sample begins a new run. */
  add(msg: Message, timestamp: number): number {
    const name = runNameOf(msg) ?? UNNAMED;
    const sample = readScoredSample(msg, timestamp);
    let run = this.list.continuedBy(name, msg, timestamp);
    this.revision++;
    if (msg.warmup === true) return 0;

    if (!run || timestamp < run.header.latest || run.content.plant !== sample.plant) {
      run = this.list.begin(name, msg, timestamp, new RunScore(sample.plant, this.options));
    }
    run.content.add(sample);
    this.list.advance(run, msg, timestamp);
    return run.content.seen;
  }

  rows(): Row[] {
    const { runs, labels } = this.list;
    const best = bestOf(runs);
    return runs.flatMap((run, index) => {
      if (!run.content.scored) return [];
      const row: Row = { run: labels[index], samples: run.content.scored };
      const paper = this.options.reference[run.header.name];
      for (const [column, value] of Object.entries(run.content.figures)) {
        row[column] = value;
        if (isRecord(paper) && column in paper) row[`paper ${column}`] = parseNumber(paper[column]) ?? null;
      }
      return [{ ...row, mark: best.has(run) ? 'best' : isFinished(run) ? '' : 'unfinished' }];
    });
  }

  /** The columns of its `rows`. The one that ranks the runs comes first, and then those for which the paper has a value. */
  layoutOf(rows: Row[]): TableLayout {
    const has = (key: string): boolean => rows.some((row) => key in row);
    const isRate = this.list.runs.every(({ content }) => content.plant !== 'other');
    const rank = (key: string): number => (key === (has('cost') ? 'cost' : 'rmse') ? 0 : has(`paper ${key}`) ? 1 : 2);
    const columns = COLUMNS.filter(([key]) => has(key))
      .map(([key, title, unit]) => ({ key, title, unit: unit === RATE && !isRate ? '' : unit }))
      .sort((a, b) => rank(a.key) - rank(b.key));
    return {
      columns,
      best: has('cost')
        ? 'The lowest cost among the runs with the same load and the same shortfall cost.'
        : 'The lowest RMSE among the runs with the same setpoints.',
    };
  }

  state(): State {
    const entries = this.list.runs.map(({ header, content }) => ({ header: { ...header }, score: content.state() }));
    return { version: VERSION, entries };
  }
}

function digestOf(setup: Setup): string {
  return createHash('sha256').update(JSON.stringify(setup)).digest('base64');
}

function isFinished({ header, content }: KeptRun<RunScore>): boolean {
  return header.progress === 'complete' || content.isFull;
}

/** The winners among the finished runs with the same load or setpoints and the same method. A tie of all has no winner. */
function bestOf(runs: KeptRun<RunScore>[]): Set<KeptRun<RunScore>> {
  const figureOf = ({ content }: KeptRun<RunScore>): number | null => content.figures[RANKED_BY[content.plant]];
  const groups = new Map<string, KeptRun<RunScore>[]>();
  for (const run of runs.filter((run) => isFinished(run) && figureOf(run) !== null)) {
    const { plant, setpointSum, method } = run.content;
    const key = [plant, setpointSum, method, splitLabel(run.header.load).variant || run.header.load].join();
    groups.set(key, [...(groups.get(key) ?? []), run]);
  }
  const winners = [...groups.values()].flatMap((group) => {
    const lowest = Math.min(...group.map((run) => figureOf(run)!));
    const leaders = group.filter((run) => figureOf(run) === lowest);
    return leaders.length < group.length ? leaders : [];
  });
  return new Set(winners);
}
