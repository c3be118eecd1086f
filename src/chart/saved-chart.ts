/** A chart in the store. Each line is an entry of its own, after its run's, so that no entry takes long to write or read. */
import * as v from 'valibot';
import { inSlices } from '../runtime/slices';
import type { State } from '../runtime/state-file';
import { ChartLog } from './chart-log';
import { Drawing } from './drawing';
import type { Setup } from './labels';
import { LiveData } from './live-data';
import { savedHeader } from './run-list';
import { readRow, tableLayout } from './table';
import { thinEvenly } from './thinning';
import { ALARM_KINDS } from '../messages/alarm';
import { isTime } from '../messages/time';
import { MARK_KINDS, ROLES, type Mark, type Place, type Row, type Series } from './types';

const VERSION = 2;
/** Version 1 drew all series in one panel, which had this title. */
const SHARED_PANEL = 'Value';

const time = v.custom<number>(isTime);
const place = { panel: v.string(), topic: v.optional(v.string()) };
const marks = v.array(
  v.object({
    ...place,
    time,
    kind: v.picklist(MARK_KINDS),
    text: v.string(),
    alarm: v.optional(v.picklist(ALARM_KINDS)),
    value: v.optional(v.number()),
    until: v.optional(time),
  }),
);

const series = v.pipe(
  v.object({
    ...place,
    name: v.string(),
    role: v.picklist(ROLES),
    times: v.array(v.number()),
    values: v.array(v.nullable(v.number())),
    ahead: v.optional(v.boolean()),
    reducedUntil: v.optional(v.number()),
  }),
  v.check(({ times, values }) => times.length === values.length, 'a line has more times than values, or fewer'),
);

const savedEntry = v.variant('kind', [
  v.object({
    kind: v.literal('live'),
    timeline: v.object({ start: time, latest: time, interval: v.number(), receivedAt: time }),
    marks,
  }),
  v.object({ kind: v.literal('run'), header: savedHeader, marks }),
  v.object({ kind: v.literal('line'), series }),
  v.object({ kind: v.literal('row'), row: v.unknown() }),
]);

const savedChart = v.object({
  version: v.picklist([1, VERSION]),
  clearings: v.number(),
  layout: tableLayout,
  entries: v.array(v.unknown()),
});

type Entry = v.InferOutput<typeof savedEntry>;

export function stateOf(log: ChartLog): State {
  const linesOf = (drawing: Drawing): Entry[] => drawing.series.map((series) => ({ kind: 'line', series }));
  const { live, runs, table, clearings } = log;
  const entries: Entry[] = [
    ...(live ? [{ kind: 'live', timeline: live.timeline, marks: live.drawing.marks } as const] : []),
    ...(live ? linesOf(live.drawing) : []),
    ...runs.runs.flatMap(({ header, content }): Entry[] => [
      { kind: 'run', header, marks: content.marks },
      ...linesOf(content),
    ]),
    ...table.rows.map((row): Entry => ({ kind: 'row', row })),
  ];
  const state = { version: VERSION, clearings, layout: table.layout, entries };
  return state;
}

/** Moves each series from the shared panel to its own. Its name begins the names of its lines and the texts of its marks. */
function migrate(entry: Entry): void {
  const move = (drawn: Place, topic: string): void => {
    if (drawn.panel === SHARED_PANEL) Object.assign(drawn, { panel: topic, topic });
  };
  if ('series' in entry) move(entry.series, seriesNameOf(entry.series));
  if ('marks' in entry) entry.marks.forEach((mark: Mark) => move(mark, mark.text.replace(/: \S+ is unusual$/, '')));
}

function seriesNameOf({ name, role }: Series): string {
  return role === 'signal' ? name : name.replace(/ (aged|forecast( ahead)?( lower| upper)?)$/, '');
}

/** Throws if the state is damaged. */
export async function restoreChart(saved: unknown, readSetup: () => Setup): Promise<ChartLog> {
  const { version, clearings, layout, entries } = v.parse(savedChart, saved);
  const log = new ChartLog(readSetup);
  const rows: Row[] = [];
  let drawing: Drawing | undefined;

  for await (const raw of inSlices(entries)) {
    const entry = v.parse(savedEntry, raw);
    if (version === 1) migrate(entry);
    if (entry.kind === 'live') drawing = (log.live = new LiveData(entry.timeline, entry.marks)).drawing;
    else if (entry.kind === 'run') log.runs.restore(entry.header, (drawing = new Drawing(thinEvenly, entry.marks)));
    else if (entry.kind === 'row') rows.push(readRow(entry.row));
    else if (drawing) drawing.put(entry.series);
    else throw new Error('a line belongs to no run');
  }
  log.setTable({ rows, layout });
  log.clearings = clearings;
  return log;
}
