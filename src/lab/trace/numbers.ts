/** Reads numbers as spreadsheets of any country write them, and as dashboards do: "1.20K req/s". */
import { describe, parseNumber } from '../../values';
import { cellError, isGap, type Column } from './column';

export type DecimalMark = 'point' | 'comma';

const SPELLINGS = {
  point: { group: /,/g, pattern: /^[+-]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?(e[+-]?\d+)?$/i },
  comma: { group: /\./g, pattern: /^[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?(e[+-]?\d+)?$/i },
};

/** Spaces and apostrophes between thousands, a percent sign, and the apostrophe by which a spreadsheet marks text. */
const IGNORED = /^'|(?<=\d)[\s'’](?=\d{3}(?!\d))|\s?%$/g;

const MULTIPLES = { k: 1e3, K: 1e3, M: 1e6, Mil: 1e6, G: 1e9, Bil: 1e9, Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30 };

/** Digits, then perhaps a multiple, then perhaps a unit. The M of "MB" is a multiple, and that of "Messages" is not. */
const QUANTITY = new RegExp(
  `^([-+.,\\d]+(?:[eE][+-]?\\d+)?)\\s?(?:(${Object.keys(MULTIPLES).join('|')})(?![ac-z])\\s?)?([\\p{L}°/][\\p{L}/ ]*)?$`,
  'u',
);

function read(cell: string, mark: DecimalMark): { value: number; unit: string } | undefined {
  const plain = mark === 'point' ? parseNumber(cell) : undefined;
  if (plain !== undefined) return { value: plain, unit: '' };
  const [, digits = '', multiple, unit = ''] = QUANTITY.exec(cell.replace(IGNORED, '')) ?? [];
  const { group, pattern } = SPELLINGS[mark];
  const value = pattern.test(digits) ? parseNumber(digits.replace(group, '').replace(',', '.')) : undefined;
  if (value === undefined) return undefined;
  return { value: value * (MULTIPLES[multiple as keyof typeof MULTIPLES] ?? 1), unit };
}

export function isNumber(cell: string): boolean {
  return (read(cell, 'point') ?? read(cell, 'comma')) !== undefined;
}

/**
 * The first cell that can be read with only one mark decides. If there is none, a cell such as 1.234 is ambiguous and
 * it asks. In a file that commas separate, a point is always decimal.
 */
export function findDecimalMark(columns: Column[], delimiter: string): DecimalMark {
  let question: string | undefined;
  for (const column of columns) {
    for (const [row, cell] of column.cells.entries()) {
      if (!/[.,]/.test(cell)) continue;
      const [point, comma] = [read(cell, 'point')?.value, read(cell, 'comma')?.value];
      if (point === comma) continue;
      if (comma === undefined) return 'point';
      if (point === undefined) return 'comma';
      if (delimiter === ',' && cell.includes('.')) continue;
      question ??= `Set the Decimal mark: ${describe(cell)} at ${column.place(row)} may be ${point} or ${comma}`;
    }
  }
  if (question) throw new Error(question);
  return 'point';
}

/** NaN stands for a gap. Every number but zero must have the same unit. */
export function readNumbers(column: Column, mark: DecimalMark): Float64Array {
  let usualUnit: string | undefined;
  return Float64Array.from(column.cells, (cell, row) => {
    const quantity = read(cell, mark);
    if (!quantity && isGap(cell)) return NaN;
    if (!quantity) throw cellError(column, row, isNumber(cell) ? `has no decimal ${mark}` : 'is not a number');
    if (quantity.value && quantity.unit !== (usualUnit ??= quantity.unit)) {
      throw cellError(column, row, `is not ${usualUnit ? `in ${usualUnit}` : 'a plain number'}, as those above are`);
    }
    return quantity.value;
  });
}
