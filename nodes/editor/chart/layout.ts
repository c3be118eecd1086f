/** Arranges runs into panels of coloured lines. One run is coloured by line; several are coloured by run. */
import { PANELS } from '../../../src/chart/panels';
import type { Mark, Role, RunData, Series } from '../../../src/chart/types';
import { colour, GUIDE_COLOUR } from './theme';

/** Seconds on the time axis: since 1970 for live data by itself, and otherwise since each run's start. */
export type Span = [number, number];

export interface Stroke {
  label: string;
  /** The label of its run, where several are shown. */
  run: string;
  role: Role;
  colour: string;
  /** It belongs to an earlier forecast, which is drawn lighter beside the latest. */
  faded: boolean;
  data: [number[], Series['values']];
}

export interface PlacedMark extends Pick<Mark, 'kind' | 'text'> {
  at: number;
  run: string;
  colour: string;
}

export interface Panel {
  title: string;
  strokes: Stroke[];
  marks: PlacedMark[];
}

export interface ShownRun extends RunData {
  colour: string;
}

export interface LegendEntry {
  label: string;
  role: Role;
  colour: string;
}

export const DASHES: Partial<Record<Role, number[]>> = { guide: [2, 3], wanted: [2, 2], forecast: [6, 3] };

/** Seconds by which points of one millisecond are set apart, since the plot keeps one value for each time. */
const TIE_BREAK = 1e-6;
/** With more runs than this, even their forecasts bury the comparison. */
const MOST_RUNS_WITH_FORECASTS = 2;

export function isEdge(role: Role): boolean {
  return role === 'lower' || role === 'upper';
}

export function isPredicted(role: Role): boolean {
  return role === 'forecast' || isEdge(role);
}

export function isOnClockTime(runs: RunData[]): boolean {
  return runs.length === 1 && !runs[0].name;
}

export function layOut(runs: ShownRun[]): Panel[] {
  const panels = new Map(
    Object.values(PANELS).map((title): [string, Panel] => [title, { title, strokes: [], marks: [] }]),
  );
  const overlaid = runs.length > 1;

  for (const run of runs) {
    const origin = isOnClockTime(runs) ? 0 : run.start;
    const runLabel = overlaid ? run.name || 'live' : '';
    const lines = run.series.filter((series) => !overlaid || isCompared(series, runs.length));
    for (const series of lines) {
      const faded = !series.ahead && isPredicted(series.role) && hasHorizon(series, lines);
      // Earlier forecasts end where the latest one takes over.
      const data = dataOf(series, origin, faded ? run.latest : Infinity);
      const own = series.role === 'guide' ? GUIDE_COLOUR : overlaid ? run.colour : colourOf(series, run.series);
      const stroke = { label: labelOf(series), run: runLabel, role: series.role, colour: own, faded, data };
      // What is wanted lies under what is ready, and shows where the two differ.
      if (data[0].length) panels.get(series.panel)?.strokes[series.role === 'wanted' ? 'unshift' : 'push'](stroke);
    }
    for (const { panel, time, kind, text } of run.marks) {
      const own = overlaid ? run.colour : colour(kind === 'down' ? 2 : 8);
      panels.get(panel)?.marks.push({ at: (time - origin) / 1000, kind, text, run: runLabel, colour: own });
    }
  }
  return [...panels.values()].filter(({ strokes }) => strokes.length);
}

/** What the legend lists: each label once. Where colours tell runs apart, the legend tells only the kinds of line. */
export function legendOf({ strokes }: Panel, plain: string): LegendEntry[] {
  const listed = strokes
    .filter(({ role }) => !isEdge(role))
    .sort((a, b) => Number(a.role === 'guide') - Number(b.role === 'guide'));
  const entries = listed.map(({ label, role, run, colour }): [string, LegendEntry] => [
    label,
    { label, role, colour: run && role !== 'guide' ? plain : colour },
  ]);
  return [...new Map(entries).values()];
}

function isCompared({ panel, role, ahead }: Series, runs: number): boolean {
  // In one colour, a run's demand could not be told from its count.
  if (panel === PANELS.instances) return role === 'count';
  if (role === 'forecast') return !ahead && runs <= MOST_RUNS_WITH_FORECASTS;
  return role === 'signal' || role === 'count' || role === 'guide';
}

function labelOf({ name, ahead }: Series): string {
  return ahead ? name.replace(/ ahead( lower| upper)?$/, '$1') : name;
}

/** The name of the forecast that a line belongs to, or else its own. */
function familyOf(series: Series): string {
  return isEdge(series.role) ? labelOf(series).replace(/ (lower|upper)$/, '') : labelOf(series);
}

function hasHorizon(series: Series, all: Series[]): boolean {
  return all.some((other) => other.ahead && familyOf(other) === familyOf(series));
}

/** By the order in which the lines came, so that a new line never changes another's colour. */
function colourOf(series: Series, all: Series[]): string {
  const beside = all.filter(({ panel, role }) => panel === series.panel && role !== 'guide');
  return colour([...new Set(beside.map(familyOf))].indexOf(familyOf(series)));
}

function dataOf({ times, values }: Series, origin: number, until: number): Stroke['data'] {
  const count = times.findLastIndex((time) => time <= until) + 1;
  let previous = -Infinity;
  const seconds = times
    .slice(0, count)
    .map((time) => (previous = Math.max((time - origin) / 1000, previous + TIE_BREAK)));
  return [seconds, values.slice(0, count)];
}
