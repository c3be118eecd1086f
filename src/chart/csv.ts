/** Charts, tables and decisions as CSV that a spreadsheet opens as it is meant: times as ISO 8601, and text as text. */
import Papa from 'papaparse';
import { isTime } from '../messages/time';
import { isStepped, type Cell, type DecisionRecord, type Row, type RunData, type Series } from './types';

/** A spreadsheet would run such text as a formula. */
const FORMULA = /^(\s*[=+\-@]|[\t\r])/;

const REDUCED = 'reduced to lows and highs';

type Cells = (Cell | undefined)[];

export function columnsOf(rows: Row[]): string[] {
  return [...new Set(rows.flatMap((row) => Object.keys(row)))];
}

export function tableCsv(rows: Row[]): string {
  const columns = columnsOf(rows);
  const cellsOf = (row: Row): Cells => columns.map((column) => (Object.hasOwn(row, column) ? row[column] : null));
  return toCsv(columns, rows.map(cellsOf));
}

export function isReduced({ series }: RunData): boolean {
  return series.some(({ reducedUntil }) => reducedUntil !== undefined);
}

/** A row for each run and time, with a column for each line. Points of one line at one time get rows of their own. */
export function chartCsv(runs: RunData[]): string {
  const lines = [...new Set(runs.flatMap(({ series }) => series.map(({ name }) => name)))];
  const own = ['run', 'time', 'seconds', 'note'];
  const titles = lines.map((name) => (own.includes(name) ? `${name} value` : name));
  return toCsv(
    ['run', 'time', 'seconds', ...titles, 'note'],
    runs.flatMap((run) => rowsOf(run, lines)),
  );
}

export function decisionsCsv(decisions: DecisionRecord[]): string {
  const rows = decisions.map(({ time, from, to, reason, dryRun = false, run = '', readings }) => ({
    ...{ time: isoTime(time), from, to, reason, dryRun, run },
    ...Object.fromEntries(Object.entries(readings).map(([name, value]) => [`reading ${name}`, value])),
  }));
  return tableCsv(rows);
}

function rowsOf({ name: run, start, series, marks }: RunData, lines: string[]): Cells[] {
  const byTime = new Map<number, Cells[]>();
  const rowAt = (time: number, repeat: number): Cells => {
    if (!byTime.has(time)) byTime.set(time, []);
    return (byTime.get(time)![repeat] ??= lines.map(() => null));
  };
  for (const { name, times, values } of series) {
    const column = lines.indexOf(name);
    let repeat = 0;
    times.forEach((time, index) => {
      repeat = times[index - 1] === time ? repeat + 1 : 0;
      if (values[index] !== null) rowAt(time, repeat)[column] = values[index];
    });
  }

  const marked = new Map<number, string[]>();
  for (const { time, text } of marks) marked.set(time, [...(marked.get(time) ?? []), text]);
  for (const time of marked.keys()) rowAt(time, 0);
  const reducedUntil = Math.max(...series.map((line) => line.reducedUntil ?? -Infinity));

  const ordered = [...byTime].sort(([a], [b]) => a - b);
  for (const line of series) if (isStepped(line.role)) fillSteps(ordered, line, lines.indexOf(line.name));

  return ordered.flatMap(([time, rows]) => {
    const note = [...(marked.get(time) ?? []), time <= reducedUntil && REDUCED].filter(Boolean).join('; ');
    return rows.flatMap((values) => [[run, isoTime(time), (time - start) / 1000, ...values, note]]);
  });
}

/** Where a count has been reduced to its changes, each row gets the value that held at its time. */
function fillSteps(ordered: [number, Cells[]][], series: Series, column: number): void {
  const { times, values, reducedUntil = -Infinity } = series;
  let index = -1;
  for (const [time, [row]] of ordered) {
    while (times[index + 1] <= time) index++;
    if (row && time <= reducedUntil) row[column] ??= values[index];
  }
}

function isoTime(time: number): string {
  return isTime(time) ? new Date(time).toISOString() : '';
}

/** The byte order mark tells Excel that the text is UTF-8. */
function toCsv(fields: string[], data: Cells[]): string {
  return Papa.BYTE_ORDER_MARK + Papa.unparse({ fields, data }, { escapeFormulae: FORMULA });
}
