import { describe, shorten } from '../../values';

/** One column of a trace, as text. */
export interface Column {
  /** Its headings, or else its number from 1. No two columns have the same name. */
  name: string;
  /** Its cell in the last header row, or empty. */
  heading: string;
  /** Its cells in all header rows, in lower case. */
  headings: string[];
  cells: string[];
  /** Where a row stood in the source: "line 14" or "entry 3". */
  place: (row: number) => string;
}

/** What tools write where they have no value. */
const GAP = /^(|-+|nan|nat|null|nil|none|#?n\/?a|unavailable|unknown|undefined|no data|invalid date)$/i;

/** What a column holds is judged from this many cells. */
const SAMPLE_SIZE = 200;

export function isGap(cell: string): boolean {
  return GAP.test(cell);
}

/** Whether at least half of a column's first values are of a kind. The others are reported when the column is read. */
export function holds({ cells }: Column, isOfKind: (cell: string) => boolean): boolean {
  const sample: string[] = [];
  for (let row = 0; row < cells.length && sample.length < SAMPLE_SIZE; row++) {
    if (!isGap(cells[row])) sample.push(cells[row]);
  }
  return sample.length > 0 && sample.filter(isOfKind).length >= sample.length / 2;
}

export function cellError(column: Column, row: number, cause: string): Error {
  return new Error(`Correct or delete ${column.place(row)}: ${describe(column.cells[row])} ${cause}`);
}

export function listOf(choices: { name: string }[]): string {
  return shorten(choices.map(({ name }) => JSON.stringify(name)).join(', '), 300);
}
