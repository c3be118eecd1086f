/** A chart's data as rows, ready for CSV. */
import type { Row, RunData } from './types';

export function columnsOf(rows: Row[]): string[] {
  return [...new Set(rows.flatMap((row) => Object.keys(row)))];
}

/** A row for each run and time, with a column for each line. Points of one line at one time get rows of their own. */
export function rowsOf(runs: RunData[]): Row[] {
  return runs.flatMap(({ name: run, start, series }) => {
    const byTime = new Map<number, Row[]>();
    for (const { name, times, values } of series) {
      const column = ['run', 'timestamp', 'seconds'].includes(name) ? `${name} value` : name;
      let repeat = 0;
      times.forEach((timestamp, index) => {
        repeat = times[index - 1] === timestamp ? repeat + 1 : 0;
        if (values[index] === null) return;
        const rows = byTime.get(timestamp) ?? [];
        byTime.set(timestamp, rows);
        (rows[repeat] ??= { run, timestamp, seconds: (timestamp - start) / 1000 })[column] = values[index];
      });
    }
    return [...byTime].sort(([a], [b]) => a - b).flatMap(([, rows]) => rows);
  });
}
