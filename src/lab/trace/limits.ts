const MAX_ROWS = 2_000_000;
const MAX_MEGABYTES = 64;

export function checkRows(rows: number): void {
  if (rows > MAX_ROWS) throw new Error(`Export a shorter or coarser trace: it has over ${MAX_ROWS} rows`);
}

export function checkSize(bytes: number): void {
  if (bytes > MAX_MEGABYTES * 2 ** 20) {
    throw new Error(`Export fewer rows or columns: the trace is over ${MAX_MEGABYTES} MB`);
  }
}
