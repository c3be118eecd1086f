/** A table's rows as they are shown: which columns, in what order, and what goes with each. */
import { columnsOf } from '../../../src/chart/csv';
import { cellText } from '../../../src/chart/format';
import { splitLabel } from '../../../src/chart/labels';
import type { Row, TableLayout } from '../../../src/chart/types';
import type { Preferences } from './preferences';

export interface ScoreColumn {
  key: string;
  title: string;
  unit: string;
  /** The key of the paper's value for it, if any row has one. */
  paper?: string;
}

/** The first column names the row. A score's `mark` is shown with the name, and has no column. */
export function shownColumns(rows: Row[], layout: TableLayout): ScoreColumn[] {
  const [name, ...others] = columnsOf(rows);
  const keys = [name, ...layout.columns.map(({ key }) => key).filter((key) => others.includes(key)), ...others];
  const isAttached = (key: string): boolean =>
    (key.startsWith('paper ') && others.includes(key.slice('paper '.length))) ||
    (key === 'mark' && rows.every((row) => markOf(row) || !row.mark));

  return [...new Set(keys)]
    .filter((key, index) => index === 0 || !isAttached(key))
    .map((key) => ({
      ...(layout.columns.find((column) => column.key === key) ?? { key, title: key, unit: '' }),
      paper: others.includes(`paper ${key}`) ? `paper ${key}` : undefined,
    }));
}

export function markOf({ mark }: Row): string {
  return mark === 'best' || mark === 'unfinished' ? mark : '';
}

export function textAt(row: Row, key: string): string {
  return Object.hasOwn(row, key) ? cellText(row[key]) : '';
}

/** The best rows. Those with the latest settings come first, because the user has just played them. */
export function bestRows(rows: Row[]): Row[] {
  const variantOf = (row: Row): string => splitLabel(String(Object.values(row)[0])).variant;
  const variants = rows.map(variantOf);
  const recency = (row: Row): number => variants.lastIndexOf(variantOf(row));
  return rows.filter((row) => markOf(row) === 'best').sort((a, b) => recency(b) - recency(a));
}

/** Until the user sorts, the best rows come first, so that they are in view. Empty cells always go last. */
export function sortRows(rows: Row[], sorting: Preferences['sorting']): Row[] {
  if (!sorting) return [...bestRows(rows), ...rows.filter((row) => markOf(row) !== 'best')];
  const { key, descending } = sorting;
  return rows.toSorted((one, other) => {
    const [a, b] = [one[key], other[key]];
    if (a == null || b == null) return Number(a == null) - Number(b == null);
    const order =
      typeof a === 'number' && typeof b === 'number'
        ? a - b
        : String(a).localeCompare(String(b), 'en', { numeric: true });
    return descending ? -order : order;
  });
}

/** The whole table as text, with its heading first and each of the paper's values in brackets after ours. */
export function tableText(rows: Row[], columns: ScoreColumn[]): string[][] {
  const heading = columns.map(({ title, unit, paper }) => `${title}${unit && `, ${unit}`}${paper ? ' (paper)' : ''}`);
  const cellsOf = (row: Row): string[] =>
    columns.map(({ key, paper }, index) => {
      const note = index === 0 ? markOf(row) : paper && textAt(row, paper);
      return textAt(row, key) + (note ? ` (${note})` : '');
    });
  return [heading, ...rows.map(cellsOf)];
}
