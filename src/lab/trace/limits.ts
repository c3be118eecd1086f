export const MOST_ROWS = 2_000_000;
const MOST_MEGABYTES = 64;

export function checkRows(rows: number): void {
  if (rows > MOST_ROWS) throw new Error(`Export a shorter or coarser trace: it has over ${MOST_ROWS} rows`);
}

export function checkSize(bytes: number): void {
  if (bytes > MOST_MEGABYTES * 2 ** 20) {
    throw new Error(`Export fewer rows or columns: the trace is over ${MOST_MEGABYTES} MB`);
  }
}
