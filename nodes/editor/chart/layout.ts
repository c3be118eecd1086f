/** Arranges runs into panels of coloured lines. One run is coloured by line; several are coloured by run. */
import { PANELS } from '../../../src/chart/panels';
import type { Mark, Place, Role, RunData, Series } from '../../../src/chart/types';
import { compareTopics } from './series-picker';
import { ALARM_COLOUR, colour, GUIDE_COLOUR } from './theme';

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

export interface PlacedMark extends Pick<Mark, 'kind' | 'text' | 'alarm' | 'value'> {
  at: number;
  /** When an alarm cleared. */
  until?: number;
  run: string;
  colour: string;
}

export interface Panel {
  title: string;
  /** The series that it belongs to. The panels of a loop have none. */
  topic?: string;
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
/** With more runs than this, their forecasts would make the chart too hard to read. */
const MAX_RUNS_WITH_FORECASTS = 2;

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
  const panels = new Map<string, Panel>();
  const panelAt = ({ panel: title, topic }: Place): Panel => {
    const key = JSON.stringify([title, topic]);
    if (!panels.has(key)) panels.set(key, { title, topic, strokes: [], marks: [] });
    return panels.get(key)!;
  };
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
      const stroke = { label: shortLabelOf(series), run: runLabel, role: series.role, colour: own, faded, data };
      // What is wanted lies under what is ready, and shows where the two differ.
      if (data[0].length) panelAt(series).strokes[series.role === 'wanted' ? 'unshift' : 'push'](stroke);
    }
    for (const mark of run.marks) {
      // The alarms of a topic that is drawn only through Properties go to the first of its panels.
      const own = lines.filter(({ topic }) => topic === mark.topic);
      const place = mark.alarm && !own.some(({ panel }) => panel === mark.panel) ? (own[0] ?? mark) : mark;
      const markColour = overlaid ? run.colour : mark.kind === 'down' ? colour(2) : ALARM_COLOUR;
      const [at, until] = [mark.time, mark.until].map((time) => (time === undefined ? time : (time - origin) / 1000));
      panelAt(place).marks.push({ ...mark, at: at!, until, run: runLabel, colour: markColour });
    }
  }
  for (const panel of panels.values()) if (!panel.strokes.length) panel.strokes = alarmValuesOf(panel);
  return [...panels.values()].filter(({ strokes }) => strokes.length).sort(comparePanels);
}

/** A loop's panels come first, in their fixed order. The series follow in alphabetical order. */
function comparePanels(one: Panel, other: Panel): number {
  const titles: string[] = Object.values(PANELS);
  const rank = ({ title, topic }: Panel): number => (topic === undefined ? titles.indexOf(title) : titles.length);
  return rank(one) - rank(other) || compareTopics(one.topic!, other.topic!) || compareTopics(one.title, other.title);
}

/** A chart that is sent only alarms draws the value of each as a dot. */
function alarmValuesOf({ marks }: Panel): Stroke[] {
  const alarms = marks.filter(({ value }) => value !== undefined).sort((a, b) => a.at - b.at);
  const data: Stroke['data'] = [
    alarms.flatMap(({ at }) => [at, at + TIE_BREAK]),
    alarms.flatMap(({ value }) => [value!, null]),
  ];
  return alarms.length ? [{ label: 'value', run: '', role: 'signal', colour: colour(0), faded: false, data }] : [];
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
  if (role === 'forecast') return !ahead && runs <= MAX_RUNS_WITH_FORECASTS;
  return role === 'signal' || role === 'count' || role === 'guide';
}

function labelOf({ name, ahead }: Series): string {
  return ahead ? name.replace(/ ahead( lower| upper)?$/, '$1') : name;
}

/** The title of a series' panel names the series, so the labels of its lines leave the name out. */
function shortLabelOf(series: Series): string {
  if (series.topic === undefined) return labelOf(series);
  return labelOf(series).slice(series.panel.length + 1) || 'value';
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
