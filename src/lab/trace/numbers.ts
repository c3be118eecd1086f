/** Numbers as spreadsheets of any country write them, and as dashboards do: "1.20K req/s". */
import { describe, parseNumber } from '../../values';
import { damageAt, isGap, type Column } from './column';

export type DecimalMark = 'point' | 'comma';

const SPELLINGS = {
  point: { group: /,/g, pattern: /^[+-]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?(e[+-]?\d+)?$/i },
  comma: { group: /\./g, pattern: /^[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?(e[+-]?\d+)?$/i },
};

/** Spaces and apostrophes between thousands, a percent sign, and the apostrophe by which a spreadsheet marks text. */
const ORNAMENTS = /^'|(?<=\d)[\s'’](?=\d{3}(?!\d))|\s?%$/g;

const MULTIPLES = { k: 1e3, K: 1e3, M: 1e6, Mil: 1e6, G: 1e9, Bil: 1e9, Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30 };

/** Digits, then perhaps a multiple, then perhaps a unit. The M of "MB" is a multiple, and that of "Messages" is not. */
const QUANTITY = new RegExp(
  `^([-+.,\\d]+(?:[eE][+-]?\\d+)?)\\s?(?:(${Object.keys(MULTIPLES).join('|')})(?![ac-z])\\s?)?([\\p{L}°/][\\p{L}/ ]*)?$`,
  'u',
);

function read(cell: string, mark: DecimalMark): { value: number; unit: string } | undefined {
  const [, digits = '', multiple, unit = ''] = QUANTITY.exec(cell.replace(ORNAMENTS, '')) ?? [];
  const { group, pattern } = SPELLINGS[mark];
  const value = pattern.test(digits) ? parseNumber(digits.replace(group, '').replace(',', '.')) : undefined;
  if (value === undefined) return undefined;
  return { value: value * (MULTIPLES[multiple as keyof typeof MULTIPLES] ?? 1), unit };
}

/** A cell's value by either mark, for judging what a column holds. */
export function roughValue(cell: string): number {
  return (read(cell, 'point') ?? read(cell, 'comma'))?.value ?? NaN;
}

export function isNumber(cell: string): boolean {
  return !Number.isNaN(roughValue(cell));
}

/**
 * The mark shown by the first cell that reads only one way. Where every cell reads both ways and some, like 1.234,
 * differently, it is an error; except that points in a file of commas are decimal, as every program writes them.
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

/** NaN stands for a gap. Every number but zero must bear the same unit. */
export function readNumbers(column: Column, mark: DecimalMark): Float64Array {
  let usualUnit: string | undefined;
  return Float64Array.from(column.cells, (cell, row) => {
    const quantity = read(cell, mark);
    if (!quantity && isGap(cell)) return NaN;
    if (!quantity) throw damageAt(column, row, isNumber(cell) ? `has no decimal ${mark}` : 'is not a number');
    if (quantity.value && quantity.unit !== (usualUnit ??= quantity.unit)) {
      throw damageAt(column, row, `is not ${usualUnit ? `in ${usualUnit}` : 'a plain number'}, as those above are`);
    }
    return quantity.value;
  });
}
