/** What the load node's dialog shows of a trace: the choices that it offers, and what would be played. */
import { reasonOf, shorten } from '../../values';
import { peakOf } from '../load/profiles';
import { chooseTimes, findSeries } from './choose';
import { traceOf, type Trace, type TraceOptions } from './parse';
import type { Preview } from './preview-types';
import { readTable } from './table';

const SHOWN_ROWS = 4;
const MAX_CHOICES = 200;
const OUTLINE_POINTS = 300;

export function previewTrace(text: string, options: TraceOptions): Preview {
  const preview: Preview = { columns: [], series: [] };
  try {
    const table = readTable(text, options.decimal);
    preview.columns = table.columns
      .slice(0, MAX_CHOICES)
      .map(({ name, cells }) => ({ name, cells: cells.slice(0, SHOWN_ROWS).map((cell) => shorten(cell, 30)) }));
    const series = findSeries(table.columns, chooseTimes(table.columns, options), options);
    if (series.length > 1) preview.series = series.slice(0, MAX_CHOICES).map(({ name }) => name);
    const trace = traceOf(table, options);
    const { timeColumn, column, gaps, seconds, levels } = trace;
    preview.played = {
      timeColumn,
      column,
      gaps,
      seconds,
      values: levels.length - gaps,
      peak: peakOf(trace),
      outline: outlineOf(trace),
    };
  } catch (error) {
    preview.problem = reasonOf(error);
  }
  return preview;
}

/** Divides the trace into equal parts, and gives the highest level in each. */
function outlineOf({ times, levels, seconds }: Trace): number[] {
  const outline = Array<number>(OUTLINE_POINTS).fill(0);
  const partOf = (time: number): number => (time / seconds) * OUTLINE_POINTS;
  for (const [row, level] of levels.entries()) {
    const end = Math.min(OUTLINE_POINTS, partOf(times[row + 1] ?? seconds));
    for (let part = Math.floor(partOf(times[row])); part < end; part++) outline[part] = Math.max(outline[part], level);
  }
  return outline;
}
