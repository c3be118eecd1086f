/** Cuts CSV text or an array into rows of text. */
import Papa from 'papaparse';
import { describe, isRecord } from '../../values';
import type { DecimalMark } from './numbers';
import type { Row } from './table';

/** The comma comes last, since it may be a decimal mark in a file of any of the others. */
const DELIMITERS = ['\t', ';', '|', ','];

/** Papa Parse's own guess is misled by titles and by decimal commas. */
export function findDelimiter(text: string, decimal: DecimalMark | undefined): string {
  const head = text.slice(0, 65_536);
  const lines = head.split('\n').map((line) => line.trim());
  const [above, ...below] = lines.filter(Boolean);
  if (below.some((line) => line.includes(',')) && below.every((line) => /^\d*(,\d*)?$/.test(line))) {
    if (decimal === 'comma') return ';';
    if (!decimal && !above.includes(',')) {
      const line = lines.findIndex((line) => line.includes(','));
      throw new Error(`line ${line + 1}: ${describe(lines[line])} may be one number or two. Set the Decimal mark`);
    }
  }
  const divides = (delimiter: string): boolean => {
    const { data } = Papa.parse<string[]>(head, { delimiter, preview: 200, skipEmptyLines: 'greedy' });
    const figures = data.filter((cells) => cells.some((cell) => /\d/.test(cell)));
    return figures.filter((cells) => cells.filter((cell) => cell.trim()).length > 1).length > figures.length / 2;
  };
  return DELIMITERS.find(divides) ?? ',';
}

export function csvRows(text: string, delimiter: string, add: (row: Row) => void): void {
  let number = 1;
  Papa.parse<string[]>(text, {
    delimiter,
    newline: '\n',
    step({ data, errors }) {
      if (errors.length > 0) throw new Error(`line ${number}: ${errors[0].message.toLowerCase()}`);
      if (!data[0].startsWith('#')) add({ cells: data.map((cell) => cell.trim().replace(/^"(.*)"$/, '$1')), number });
      number++;
      for (const cell of data) if (cell.includes('\n')) number += cell.split('\n').length - 1;
    },
  });
}

/** Entries are values, `[time, value]` pairs, or objects such as the core csv node gives. */
export function arrayRows(entries: unknown[], add: (row: Row) => void): void {
  const keys = isRecord(entries[0]) ? Object.keys(entries[0]) : undefined;
  if (keys) add({ cells: keys, number: 0 });
  for (const [index, entry] of entries.entries()) {
    const values = keys && isRecord(entry) ? keys.map((key) => entry[key]) : Array.isArray(entry) ? entry : [entry];
    const cells = values.map(textOf);
    // Unlike a file, an array of values has no titles or blank rows to skip.
    if (cells.length === 1 && !/\d/.test(cells[0])) {
      throw new Error(`entry ${index + 1}: expected a number, but found ${describe(values[0])}`);
    }
    add({ cells, number: index + 1 });
  }
}

function textOf(value: unknown): string {
  if (typeof value === 'string') return value.trim();
  if (value instanceof Date) return value.toJSON() ?? 'an invalid date';
  return value == null ? '' : describe(value);
}
