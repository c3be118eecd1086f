/** Turns CSV text or an array into columns, without the titles, comments, blank rows and totals around the data. */
import Papa from 'papaparse';
import { describe, isRecord } from '../../values';
import { isGap, type Column } from './column';
import { isDateOrClock } from './dates';
import { checkRows } from './limits';
import { isNumber, type DecimalMark } from './numbers';

export interface Table {
  columns: Column[];
  delimiter: string;
}

interface Row {
  cells: string[];
  /** Its line in the file or its position in the array, from 1. */
  number: number;
}

/** The data must begin within this many rows of the top, and end within this many of the bottom. */
const MAX_MARGIN_ROWS = 200;

/** A spreadsheet's ##### or #REF! is a damaged cell, and not a comment. */
const COMMENT = /^#(?!#+$|[A-Z/0]+[!?]$|N\/A$)\s*/;

/** Such as "60 177". A space may separate columns, or thousands. */
const SPACED_NUMBERS = /^[\d.]+( +[\d.,]+)+$/;

const isValue = (cell = ''): boolean => isNumber(cell) || isDateOrClock(cell);
const isComment = ({ cells }: Row): boolean => COMMENT.test(cells[0]);

export function readTable(source: string | unknown[], decimal: DecimalMark | undefined): Table {
  if (typeof source !== 'string') return { columns: columnsOf(arrayRows(source), 'entry'), delimiter: ',' };
  if (source.includes('\0')) throw new Error('Save the trace as "CSV UTF-8": it is not UTF-8 text');
  const text = source.replace(/\r\n?/g, '\n');
  const delimiter = delimiterOf(text.slice(0, 65_536), decimal);
  return { columns: columnsOf(csvRows(text, delimiter), 'line'), delimiter };
}

/** A comma may be a decimal mark, so it separates columns only if most lines with a digit have no other separator. */
function delimiterOf(head: string, decimal: DecimalMark | undefined): string {
  const [first, ...others] = head.trim().split(/\s*\n\s*/);
  const unclear = others.every((line) => /^\d*(,\d*)?$/.test(line)) && others.find((line) => line.includes(','));
  if (unclear && decimal === 'comma') return ';';
  if (unclear && !decimal && !first.includes(',')) {
    throw new Error(`Set the Decimal mark: the line ${describe(unclear)} may be one number or two`);
  }
  const lines = head.replace(/"[^"]*"/g, '0').match(/^.*\d.*$/gm) ?? [];
  const spaced = lines.filter((line) => SPACED_NUMBERS.test(line.trim()));
  if (spaced.length > lines.length / 2) {
    const cause = `the line ${describe(spaced.at(-1))} may be one number or several`;
    throw new Error(`Put commas between the columns, and no spaces in the numbers: ${cause}`);
  }
  const isInMost = (mark: string): boolean => lines.filter((line) => line.includes(mark)).length > lines.length / 2;
  return ['\t', ';', '|'].find(isInMost) ?? ',';
}

function csvRows(text: string, delimiter: string): Row[] {
  const rows: Row[] = [];
  let number = 1;
  Papa.parse<string[]>(text, {
    delimiter,
    chunkSize: 2 ** 20,
    step({ data, errors }) {
      if (errors.length) throw new Error(`Correct line ${number}: ${errors[0].message.toLowerCase()}`);
      const cells = data.map((cell) => cell.trim().replace(/^"(.*)"$/, '$1'));
      if (cells.some(Boolean)) checkRows(rows.push({ cells, number }) - 1);
      number++;
      for (const cell of data) if (cell.includes('\n')) number += cell.split('\n').length - 1;
    },
  });
  return rows;
}

/** Entries are values, `[time, value]` pairs, or objects such as the core csv node gives. */
function arrayRows(entries: unknown[]): Row[] {
  const keys = isRecord(entries[0]) ? Object.keys(entries[0]) : undefined;
  const rows = entries.map((entry, index) => {
    const values = keys && isRecord(entry) ? keys.map((key) => entry[key]) : Array.isArray(entry) ? entry : [entry];
    const cells = values.map(textOf);
    // Unlike a file, an array of values has no title to skip.
    if (cells.length === 1 && !isNumber(cells[0]) && !isGap(cells[0])) {
      throw new Error(`Correct or delete entry ${index + 1}: ${describe(values[0])} is not a number`);
    }
    return { cells, number: index + 1 };
  });
  return keys ? [{ cells: keys, number: 0 }, ...rows] : rows;
}

function textOf(value: unknown): string {
  if (typeof value === 'string') return value.trim();
  if (value instanceof Date) return value.toJSON() ?? 'invalid date';
  return value == null ? '' : describe(value);
}

function columnsOf(rows: Row[], rowName: 'line' | 'entry'): Column[] {
  const { start, end } = findData(rows);
  const headers = headersOf(rows.slice(0, start), rows[start].cells.findLastIndex(isValue) + 1);
  const header = headers.at(-1) ?? [];
  const repeatsHeader = ({ cells }: Row): boolean =>
    header.length > 0 && header.every((cell, at) => cell === cells[at]);
  const body = rows.slice(start, end).filter((row) => !isComment(row) && !repeatsHeader(row));

  const width = Math.max(header.length, body[0].cells.length);
  const long = body.find(({ cells }) => cells.length > width && cells.slice(width).some(Boolean));
  if (long) throw new Error(`Correct ${rowName} ${long.number}: it has ${long.cells.length} columns, not ${width}`);

  const names = namesOf(headers, width);
  const place = placesOf(body, rowName);
  return names.map((name, index) => ({
    name: name && names.indexOf(name) === index ? name : String(index + 1),
    heading: header[index] ?? '',
    headings: headers.flatMap((cells) => cells[index]?.toLowerCase() || []),
    cells: body.map(({ cells }) => cells[index] ?? ''),
    place,
  }));
}

/** Keeps only the numbers of the rows, so that the memory of the rows is freed. */
function placesOf(rows: Row[], rowName: string): Column['place'] {
  const numbers = Uint32Array.from(rows, ({ number }) => number);
  return (row) => `${rowName} ${numbers[row]}`;
}

/**
 * Google Cloud and CloudWatch write a row for each label, with the label's own name in the first column. Their columns are
 * named by the labels that differ between them. Ids and the export's other technical rows are used only if no label differs.
 */
function namesOf(headers: string[][], width: number): string[] {
  const differ = ([, first, ...others]: string[]): boolean => others.some((cell) => cell && cell !== first);
  const labels = headers.filter(([name]) => !/^((timeseries )?id|statuscode|messages|full label)$/i.test(name));
  const hasLabelRows = headers.length > 1 && labels.length < headers.length;
  const choices = hasLabelRows ? [labels.filter(differ), headers.filter(differ), labels] : [headers.filter(differ)];
  const naming = choices.find((rows) => rows.length) ?? headers.slice(-1);
  const nameOf = (index: number): string => [...new Set(naming.flatMap((cells) => cells[index] || []))].join(' ');
  return Array.from({ length: width }, (_, index) => (hasLabelRows && !index ? '' : nameOf(index)));
}

/** A row of data has a value in the key column. That is the column of a typical row's first date, or else first number. */
function findData(rows: Row[]): { start: number; end: number } {
  const counts = rows.slice(0, MAX_MARGIN_ROWS).map((row) => (isComment(row) ? 0 : row.cells.filter(isValue).length));
  const ranked = [...counts.keys()].filter((row) => counts[row]).sort((a, b) => counts[a] - counts[b]);
  if (!ranked.length) {
    const found = rows.length ? `has only text, such as ${describe(rows.at(-1)!.cells.join(' | '))}` : 'is empty';
    throw new Error(`Choose a trace with numbers: this one ${found}`);
  }
  const typical = ranked[ranked.length >> 1];
  const { cells } = rows[typical];
  const key = cells.findIndex(cells.some(isDateOrClock) ? isDateOrClock : isValue);
  const hasKey = ({ cells }: Row): boolean => isValue(cells[key]) || /^##+$/.test(cells[key]);

  // A title may hold a date or a number too, but it holds fewer of them than a typical row.
  let start = counts.findIndex((count, row) => count >= counts[typical] && hasKey(rows[row]));
  while (start > 0 && hasKey(rows[start - 1])) start--;

  // A total or a note under the data begins with a word that no other row begins with.
  const isFooter = (row: Row): boolean => {
    const [word] = row.cells;
    if (hasKey(row) || isGap(word) || !/^[\p{L}(]/u.test(word)) return false;
    return rows.find(({ cells }) => cells[0] === word) === row;
  };
  let end = rows.length;
  while (cells.length > 1 && rows.length - end < MAX_MARGIN_ROWS && isFooter(rows[end - 1])) end--;
  return { start, end };
}

/** The header is the last row above the data that names half of its columns. Label rows may stand directly above it. */
function headersOf(above: Row[], width: number): string[][] {
  const filledShare = ({ cells }: Row): number => cells.slice(1).filter(Boolean).length / (width - 1);
  const last = width === 1 ? above.length - 1 : above.findLastIndex((row) => filledShare(row) >= 0.5);
  if (last < 0) return [];
  const [corner, ...others] = above[last].cells;
  const labelRows = above.filter((row, at) => at < last && row.number + last - at === above[last].number);
  const labels = labelRows.filter((row) => filledShare(row) > 0.5 && !isComment(row)).map(({ cells }) => cells);
  return [...labels, [corner.replace(COMMENT, '') || corner, ...others]];
}
