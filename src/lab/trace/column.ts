import { describe, shorten } from '../../values';

/** One column of a trace, as text. */
export interface Column {
  /** Empty in a table without a header. */
  heading: string;
  /** How a setting names it: its heading, or its number from 1. */
  name: string;
  cells: string[];
  /** Where a row stood in the source: "line 14" or "entry 3". */
  place: (row: number) => string;
}

/** What tools write where they have no value. */
const GAP = /^(|-+|nan|null|nil|none|#?n\/?a|unavailable|unknown|undefined|no data)$/i;

/** The cells from which a column's kind is judged. */
const SAMPLE_SIZE = 200;

export function isGap(cell: string): boolean {
  return GAP.test(cell);
}

/** A column's first cells that hold something, however far down they begin. */
export function sampleOf({ cells }: Column): string[] {
  const sample: string[] = [];
  for (let row = 0; row < cells.length && sample.length < SAMPLE_SIZE; row++) {
    if (!isGap(cells[row])) sample.push(cells[row]);
  }
  return sample;
}

/** Whether at least half of a column is of a kind. The rest is damage, which is named when the column is read. */
export function holds(column: Column, isOfKind: (cell: string) => boolean): boolean {
  const sample = sampleOf(column);
  return sample.length > 0 && sample.filter((cell) => isOfKind(cell)).length >= sample.length / 2;
}

export function varies({ cells }: Column): boolean {
  return cells.some((cell) => cell !== cells[0]);
}

/** The same column with these rows only. */
export function pick(column: Column, rows: number[]): Column {
  return { ...column, cells: rows.map((row) => column.cells[row]), place: (row) => column.place(rows[row]) };
}

export function damageAt(column: Column, row: number, cause: string): Error {
  return new Error(`Correct or delete ${column.place(row)}: ${describe(column.cells[row])} ${cause}`);
}

export function listOf(names: string[]): string {
  return shorten(names.map((name) => describe(name)).join(', '), 300);
}
