/** Reads a chart's table from a message. */
import * as v from 'valibot';
import type { Message } from '../messages';
import { describe, isRecord, shorten } from '../values';
import type { Cell, Row, TableLayout } from './types';

export const MAX_ROWS = 1000;
const MAX_COLUMNS = 40;

const shortText = v.pipe(v.string(), v.maxLength(100));

export const tableLayout = v.object({
  columns: v.pipe(v.array(v.object({ key: shortText, title: shortText, unit: shortText })), v.maxLength(MAX_COLUMNS)),
  best: v.optional(shortText),
  source: v.optional(shortText),
});

export interface ScoreTable {
  rows: Row[];
  layout: TableLayout;
}

export const NO_TABLE: ScoreTable = { rows: [], layout: { columns: [] } };

/** A `msg.table` of another shape belongs to the user, and is ignored. */
export function readTable(rows: unknown[], { table }: Message): ScoreTable {
  if (rows.length > MAX_ROWS) throw new Error(`a table has at most ${MAX_ROWS} rows, but this has ${rows.length}`);
  return { rows: rows.map(readRow), layout: v.parse(v.fallback(tableLayout, NO_TABLE.layout), table) };
}

export function readRow(row: unknown): Row {
  if (!isRecord(row)) throw new Error(`a table is an array of objects, but this one holds ${describe(row)}`);
  const cells = Object.entries(row);
  if (cells.length > MAX_COLUMNS) throw new Error(`a table has at most ${MAX_COLUMNS} columns`);
  return Object.fromEntries(cells.map(([column, cell]) => [shorten(column, 100), readCell(cell)]));
}

function readCell(cell: unknown): Cell {
  if (typeof cell === 'string') return shorten(cell, 400);
  if (typeof cell === 'number' || typeof cell === 'boolean') return cell;
  return cell == null ? null : describe(cell);
}
