/** Spans of time, as the parts of the alarm logic measure them. */
import { DAY_MS, HOUR_MS } from '../messages/time';

/** How long something has lasted. */
export interface Span {
  samples: number;
  ms: number;
}

export function hasLasted(span: Span, wanted: Span): boolean {
  return span.samples >= wanted.samples && span.ms >= wanted.ms;
}

/** The span with its time shortened during a series' first day, so that a new sensor is judged soon. */
export function forAge({ samples, ms }: Span, ageMs: number): Span {
  return { samples, ms: ms * Math.min(1, ageMs / DAY_MS) };
}

/** An unusual or predicted incident is over after this long without a sign of it. On NAB, 6 to 24 samples scored alike. */
export function incidentOver(ageMs: number): Span {
  return forAge({ samples: 12, ms: HOUR_MS }, ageMs);
}

/** The factor by which a value decays over `elapsedMs`. A longer gap counts as one day, because an outage shows nothing. */
export function fadingOver(elapsedMs: number, halfLifeDays: number): number {
  return 0.5 ** (Math.min(1, elapsedMs / DAY_MS) / halfLifeDays);
}
