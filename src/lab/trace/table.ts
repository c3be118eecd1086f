/** Finds the times and the values in rows of text, among titles, blank rows and other columns. */
import { describe, shorten } from '../../values';
import { isClockTime, isMoment } from './dates';
import { isNumber, type Column } from './numbers';
import { MOST_ROWS } from './read';

export interface Row {
  cells: string[];
  /** Its line in the file or its place in the array, from 1. */
  number: number;
}

export interface Table {
  /** Absent when there are values alone. */
  times?: Column & { heading: string };
  values: Column;
}

interface Layout {
  header: string[];
  width: number;
  /** No column, one, or a date's and a clock time's. */
  time: number[];
  value: number;
}

/** The rows from which the layout is worked out. */
const HEAD = 200;

const TIME_HEADING = /^_?(time|date|elapsed|epoch|unix)|^(t|ts|ms|s|sec|(milli)?seconds?|minutes?|hours?|days?)$/i;
const NO_VALUE = /^(|-|nan|null|none|#?n\/?a)$/i;

const isDatum = (cell = ''): boolean => isNumber(cell) || isMoment(cell);

/** Takes rows one at a time and keeps two cells of each, so a wide file costs no more memory than a narrow one. */
export class TableReader {
  private readonly head: Row[] = [];
  private layout: Layout | undefined;
  private readonly times: string[] = [];
  private readonly values: string[] = [];
  private readonly numbers: number[] = [];
  /** A row of words after the data: a total or a note if no more data follows, an error if some does. */
  private footer: Row | undefined;

  constructor(
    /** What a row is called in errors. */
    private readonly unit: 'line' | 'entry',
    /** The heading or number of the column of values; empty to find it. */
    private readonly column: string,
  ) {}

  add(row: Row): void {
    if (row.cells.every((cell) => cell === '')) return;
    if (this.layout) this.take(row, this.layout);
    else if (this.head.push(row) === HEAD) this.settle();
  }

  finish(): Table {
    const { header, time } = this.layout ?? this.settle();
    if (this.values.length === 0) throw new Error('it has no values');
    const place = (row: number): string => `${this.unit} ${this.numbers[row]}`;
    return {
      times: time.length ? { cells: this.times, place, heading: header[time[0]] ?? '' } : undefined,
      values: { cells: this.values, place },
    };
  }

  private settle(): Layout {
    const { head } = this;
    const counts = head.map(({ cells }) => cells.filter((cell) => isDatum(cell)).length);
    // Most rows have this many figures. A title may hold a date or a number too, but fewer.
    const figures = counts.filter(Boolean).sort((a, b) => a - b);
    const usual = figures[figures.length >> 1];
    if (!usual) {
      const last = head.at(-1);
      throw last ? this.fault(last, `expected numbers, but found ${quote(last)}`) : new Error('it is empty');
    }
    let start = counts.findIndex((count) => count >= usual);
    const sample = head[start].cells;
    // A first row with a bad or missing value is data all the same.
    const lead = sample.findIndex((cell) => isDatum(cell));
    while (start > 0 && head[start - 1].cells.length > 1 && isDatum(head[start - 1].cells[lead])) start--;

    const above = head.slice(0, start).filter(({ cells }) => cells.filter(Boolean).length >= usual - 1);
    const header = above.findLast(({ cells }) => cells.length >= usual)?.cells ?? [];
    const layout = (this.layout = this.chooseColumns(header, sample));
    for (const row of head.slice(start)) this.take(row, layout);
    return layout;
  }

  private chooseColumns(header: string[], sample: string[]): Layout {
    const all = [...sample.keys()];
    const moments = all.filter((index) => isMoment(sample[index]));
    // A column without a heading, in a table that has them, numbers the rows.
    const numeric = all.filter((index) => isNumber(sample[index]) && (header[index] !== '' || index > 0));
    const chosen = this.column ? this.findColumn(header, sample) : undefined;
    const free = numeric.filter((index) => index !== chosen);

    let time = moments.slice(0, isClockTime(sample[moments[1]] ?? '') && !sample[moments[0]].includes(':') ? 2 : 1);
    if (time.length === 0 && numeric.length > 1) {
      const named = free.filter((index) => TIME_HEADING.test(header[index] ?? ''));
      time = (named.length ? named : free.filter((index) => index === numeric[0])).slice(0, 1);
    }
    const unread = header.findIndex((heading, index) => TIME_HEADING.test(heading) && index !== numeric[0]);
    if (time.length === 0 && unread >= 0) time = [unread];
    if (time.length === 0 && numeric[0] > 0 && /\d[-/:.]\d/.test(sample[0])) time = [0];

    const others = numeric.filter((index) => !time.includes(index));
    const value = chosen ?? (others.length === 1 ? others[0] : others.find((index) => /^value$/i.test(header[index])));
    if (value !== undefined) return { header, width: Math.max(header.length, sample.length), time, value };
    if (others.length === 0) throw new Error(`it has times but no column of numbers: ${describe(sample.join(' | '))}`);
    throw new Error(`it has several columns of numbers. Set the Column to one of ${list(header, others)}`);
  }

  private findColumn(header: string[], sample: string[]): number {
    const named = header.findIndex((heading) => heading.toLowerCase() === this.column.toLowerCase());
    const index = named >= 0 ? named : Number(this.column) - 1;
    if (index in sample) return index;
    throw new Error(`it has no column ${describe(this.column)}, only ${list(header, [...sample.keys()])}`);
  }

  private take(row: Row, { header, width, time, value }: Layout): void {
    const { cells } = row;
    const moment = time.map((index) => cells[index] ?? '').join(' ');
    const level = cells[value] ?? '';
    if (time.length > 0 && !/\d/.test(moment.slice(0, 1)) && !isDatum(moment)) {
      if (moment !== header[time[0]]) this.footer ??= row;
      return;
    }
    if (this.footer) throw this.fault(this.footer, `expected a time and a value, but found ${quote(this.footer)}`);
    if (cells.slice(width).some(Boolean)) {
      throw this.fault(row, `expected ${width} columns, but found ${cells.length}: ${quote(row)}`);
    }
    // Over a row without a value, the last one holds.
    if (time.length > 0 && NO_VALUE.test(level)) return;
    if (this.values.push(level) > MOST_ROWS) throw new Error(`it has over ${MOST_ROWS} rows`);
    this.times.push(moment);
    this.numbers.push(row.number);
  }

  private fault(row: Row, cause: string): Error {
    return new Error(`${this.unit} ${row.number}: ${cause}`);
  }
}

function quote({ cells }: Row): string {
  return describe(cells.join(' | '));
}

function list(header: string[], columns: number[]): string {
  return shorten(columns.map((index) => (header[index] ? describe(header[index]) : index + 1)).join(', '), 200);
}
