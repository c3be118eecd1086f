/** What the parts of the alarm logic share. */
import * as v from 'valibot';

export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;

export const finite = v.pipe(v.number(), v.finite());

/** How long something has lasted. */
export interface Span {
  samples: number;
  ms: number;
}

/** Whether `span` is as long as `wanted` in both samples and time. In a series' first day, less time is enough. */
export function hasLasted(span: Span, wanted: Span, ageMs: number): boolean {
  return span.samples >= wanted.samples && span.ms >= wanted.ms * Math.min(1, ageMs / DAY_MS);
}

/** An unusual or predicted incident is over after this long without a sign of it. On NAB, 6 to 24 samples scored alike. */
export function incidentOver(ageMs: number): Span {
  return { samples: 12, ms: HOUR_MS * Math.min(1, ageMs / DAY_MS) };
}

/** The factor by which something fades over `elapsedMs`. An outage is no evidence, so it counts for a day at most. */
export function fadingOver(elapsedMs: number, halfLifeDays: number): number {
  return 0.5 ** (Math.min(1, elapsedMs / DAY_MS) / halfLifeDays);
}

/** The lower of the two middle values, if their count is even. It is 0 for no values. */
export function lowerMedian(values: number[]): number {
  return [...values].sort((a, b) => a - b)[(values.length - 1) >> 1] ?? 0;
}
