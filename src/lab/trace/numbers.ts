/** Numbers as spreadsheets of any country write them. */
import { describe, parseNumber } from '../../values';

export type DecimalMark = 'point' | 'comma';

/** The cells of one column, and where each stood, for errors. */
export interface Column {
  cells: string[];
  place(row: number): string;
}

const SPELLINGS = {
  point: { group: /,/g, pattern: /^[+-]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?(e[+-]?\d+)?$/i },
  comma: { group: /\./g, pattern: /^[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?(e[+-]?\d+)?$/i },
};

/** Spaces and apostrophes between thousands, a percent sign, and the apostrophe by which a spreadsheet marks text. */
const ORNAMENTS = /^'|(?<=\d)[\s'’](?=\d{3}(?!\d))|\s?%$/g;

function read(cell: string, mark: DecimalMark): number | undefined {
  const { group, pattern } = SPELLINGS[mark];
  const bare = cell.replace(ORNAMENTS, '');
  return pattern.test(bare) ? parseNumber(bare.replace(group, '').replace(',', '.')) : undefined;
}

export function isNumber(cell: string): boolean {
  return (read(cell, 'point') ?? read(cell, 'comma')) !== undefined;
}

/**
 * The mark shown by the first cell that reads only one way. Where every cell reads both ways and some, like 1.234,
 * differently, it is an error; except that points in a file of commas are decimal, as every program writes them.
 */
export function findDecimalMark(columns: Column[], delimiter: string): DecimalMark {
  let doubt: string | undefined;
  for (const column of columns) {
    for (const [row, cell] of column.cells.entries()) {
      if (!/[.,]/.test(cell)) continue;
      const [point, comma] = [read(cell, 'point'), read(cell, 'comma')];
      if (point === comma) continue;
      if (comma === undefined) return 'point';
      if (point === undefined) return 'comma';
      if (delimiter === ',' && cell.includes('.')) continue;
      doubt ??= `${column.place(row)}: ${describe(cell)} may be ${point} or ${comma}. Set the Decimal mark`;
    }
  }
  if (doubt) throw new Error(doubt);
  return 'point';
}

export function readNumbers(column: Column, mark: DecimalMark): Float64Array {
  return Float64Array.from(column.cells, (cell, row) => {
    const number = read(cell, mark);
    if (number !== undefined) return number;
    const expected = isNumber(cell) ? `a number with a decimal ${mark}` : 'a number';
    throw new Error(`${column.place(row)}: expected ${expected}, but found ${describe(cell)}`);
  });
}
