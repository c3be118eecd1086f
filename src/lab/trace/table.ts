/** From CSV text or an array to columns, without the titles, comments, blank rows and totals around them. */
import Papa from 'papaparse';
import { describe, isRecord } from '../../values';
import { isGap, type Column } from './column';
import { isMoment } from './dates';
import { checkRows } from './limits';
import { isNumber, type DecimalMark } from './numbers';

export interface Table {
  columns: Column[];
  delimiter: string;
}

interface Row {
  cells: string[];
  /** Its line in the file or its place in the array, from 1. */
  number: number;
}

/** The comma comes last, since it may be a decimal mark in a file of any of the others. */
const DELIMITERS = ['\t', ';', '|', ','];

/** The rows in which the header is looked for. */
const HEAD_ROWS = 200;

/** Not the ##### or #REF! of a spreadsheet, which is a damaged cell. */
const COMMENT = /^#(?!#+$|[A-Z/0]+[!?]$|N\/A$)/;

const isFigure = (cell = ''): boolean => isNumber(cell) || isMoment(cell);
const isComment = ({ cells }: Row): boolean => COMMENT.test(cells[0]);

export function readTable(source: string | unknown[], decimal: DecimalMark | undefined): Table {
  if (typeof source !== 'string') return { columns: columnsOf(arrayRows(source), 'entry'), delimiter: ',' };
  if (source.includes('\0')) throw new Error('Save the trace as "CSV UTF-8": it is not UTF-8 text');
  const text = source.replace(/\r\n?/g, '\n');
  const delimiter = findDelimiter(text, decimal);
  return { columns: columnsOf(csvRows(text, delimiter), 'line'), delimiter };
}

/** Papa Parse's own guess is misled by titles and by decimal commas. */
function findDelimiter(text: string, decimal: DecimalMark | undefined): string {
  const head = text.slice(0, 65_536);
  const lines = head.split('\n').map((line) => line.trim());
  const [above, ...below] = lines.filter(Boolean);
  if (below.some((line) => line.includes(',')) && below.every((line) => /^\d*(,\d*)?$/.test(line))) {
    if (decimal === 'comma') return ';';
    if (!decimal && !above.includes(',')) {
      const line = lines.findIndex((line) => line.includes(','));
      throw new Error(`Set the Decimal mark: ${describe(lines[line])} at line ${line + 1} may be one number or two`);
    }
  }
  const divides = (delimiter: string): boolean => {
    const { data } = Papa.parse<string[]>(head, { delimiter, preview: HEAD_ROWS, skipEmptyLines: 'greedy' });
    const figures = data.filter((cells) => cells.some((cell) => /\d/.test(cell)));
    return figures.filter((cells) => cells.filter((cell) => cell.trim()).length > 1).length > figures.length / 2;
  };
  return DELIMITERS.find(divides) ?? ',';
}

function csvRows(text: string, delimiter: string): Row[] {
  const rows: Row[] = [];
  let number = 1;
  Papa.parse<string[]>(text, {
    delimiter,
    newline: '\n',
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
  if (value instanceof Date) return value.toJSON() ?? 'an invalid date';
  return value == null ? '' : describe(value);
}

function columnsOf(rows: Row[], rowName: 'line' | 'entry'): Column[] {
  const { header, start } = findHeader(rows.slice(0, HEAD_ROWS));
  const repeatsHeader = ({ cells }: Row): boolean =>
    header.length > 0 && header.every((cell, at) => cell === cells[at]);
  const body = withoutFooter(rows.slice(start).filter((row) => !isComment(row) && !repeatsHeader(row)));

  const width = Math.max(header.length, body[0].cells.length);
  const long = body.find(({ cells }) => cells.length > width && cells.slice(width).some(Boolean));
  if (long) throw new Error(`Correct ${rowName} ${long.number}: it has ${long.cells.length} columns, not ${width}`);

  const place = (row: number): string => `${rowName} ${body[row].number}`;
  return Array.from({ length: width }, (_, index): Column => {
    const heading = header[index] ?? '';
    const name = heading && header.indexOf(heading) === index ? heading : String(index + 1);
    return { heading, name, cells: body.map(({ cells }) => cells[index] ?? ''), place };
  });
}

/** The header, which may be written as a comment, and the row at which the data starts. */
function findHeader(head: Row[]): { header: string[]; start: number } {
  const counts = head.map((row) => (isComment(row) ? 0 : row.cells.filter((cell) => isFigure(cell)).length));
  // Most rows have this many figures. A title may hold a date or a number too, but fewer.
  const figures = counts.filter(Boolean).sort((a, b) => a - b);
  const usual = figures[figures.length >> 1];
  if (!usual) {
    const found = head.length ? `has none, only text such as ${describe(head.at(-1)!.cells.join(' | '))}` : 'is empty';
    throw new Error(`Choose a trace with numbers: this one ${found}`);
  }
  let start = counts.findIndex((count) => count >= usual);
  const { cells: first } = head[start];

  // A first row with a bad or missing value, or a time that a spreadsheet has lost, is data all the same.
  const dateColumn = first.findIndex((cell) => isMoment(cell));
  const lead = dateColumn >= 0 ? dateColumn : first.findIndex((cell) => isFigure(cell));
  const isData = ({ cells }: Row): boolean => cells.length > 1 && (isFigure(cells[lead]) || /^##+$/.test(cells[lead]));
  while (start > 0 && isData(head[start - 1])) start--;

  const canBeHeader = (row: Row): boolean =>
    row.cells.length >= (isComment(row) ? Math.max(2, first.length) : usual) &&
    row.cells.filter(Boolean).length >= usual - 1;
  const [corner, ...others] = head.slice(0, start).findLast(canBeHeader)?.cells ?? [];
  return { header: corner === undefined ? [] : [corner.replace(/^#\s*(?=.)/, ''), ...others], start };
}

/** Leaves out closing rows such as "Total", "Average" or a note: each has a word of its own where a figure stood above. */
function withoutFooter(body: Row[]): Row[] {
  const lead = body[0].cells.findIndex((cell) => isFigure(cell));
  const labels = new Set<string>();
  let end = body.length;
  for (; end > 1; end--) {
    const { cells } = body[end - 1];
    const [label] = cells;
    const isWord = /^(\p{L}|\(\d+ rows?\)$)/u.test(label) && !isGap(label) && !/^(invalid|nat$)/i.test(label);
    const labelsData = lead > 0 && label === body[0].cells[0];
    if (body[0].cells.length === 1 || isFigure(cells[lead]) || !isWord || labelsData) break;
    // The same word twice is no total, but what a tool wrote for times that it could not show.
    if (labels.has(label)) return body;
    labels.add(label);
  }
  return body.slice(0, end);
}
