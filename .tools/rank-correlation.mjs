/** Spearman's rank correlation of two columns without ties. */
export function rankCorrelation(rows, first, second) {
  const rank = (row, column) => rows.filter((other) => other[column] < row[column]).length;
  const squares = rows.reduce((sum, row) => sum + (rank(row, first) - rank(row, second)) ** 2, 0);
  return 1 - (6 * squares) / (rows.length ** 3 - rows.length);
}
