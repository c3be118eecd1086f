/** Arranges runs into panels of coloured lines. One run is coloured by line; several are coloured by run. */
import type { Role, RunData, Series } from '../../../src/chart/types';
import { colour } from './theme';

export interface Stroke {
  label: string;
  role: Role;
  colour: string;
  /** Seconds from the run's start, and values. */
  data: [number[], Series['values']];
}

export interface Panel {
  title: string;
  strokes: Stroke[];
}

export interface ShownRun extends RunData {
  colour: string;
}

const GUIDE = '#8c8c8c';

export function isEdge(role: Role): boolean {
  return role === 'lower' || role === 'upper';
}

export function layOut(runs: ShownRun[]): Panel[] {
  const panels = new Map<string, Stroke[]>();
  const overlaid = runs.length > 1;
  for (const run of runs) {
    for (const { panel, name, role, times, values } of run.series) {
      const strokes = panels.get(panel) ?? [];
      panels.set(panel, strokes);
      // Aged values and the bands of many runs would bury the comparison.
      if ((overlaid && role === 'smoothed') || (runs.length > 3 && isEdge(role))) continue;
      const drawn = strokes.filter((stroke) => stroke.role !== 'guide' && !isEdge(stroke.role));
      const own = role === 'guide' ? GUIDE : overlaid ? run.colour : colour(drawn.length - (isEdge(role) ? 1 : 0));
      strokes.push({ label: name, role, colour: own, data: [times.map((time) => (time - run.start) / 1000), values] });
    }
  }
  return [...panels].map(([title, strokes]) => ({ title, strokes }));
}

export const DASHES: Partial<Record<Role, number[]>> = { guide: [2, 3], forecast: [7, 4] };

/** What the legend lists: each label once. Where colours tell runs apart, the legend tells only the kinds of line. */
export function legendOf({ strokes }: Panel, plain: string): Pick<Stroke, 'label' | 'role' | 'colour'>[] {
  const entries = new Map<string, Pick<Stroke, 'label' | 'role' | 'colour'>>();
  for (const { label, role, colour } of strokes) {
    if (!isEdge(role))
      entries.set(label, { label, role, colour: entries.has(label) && role !== 'guide' ? plain : colour });
  }
  return [...entries.values()];
}
