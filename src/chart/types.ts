/** What a chart holds, as the runtime keeps it and the editor receives it. Times are milliseconds. */
import type { AlarmKind } from '../messages/alarm';

/**
 * How a line is drawn. A `count`, what is `wanted` of it, and a `guide` such as a threshold hold their value until the
 * next point. `lower` and `upper` are the edges of the band around the forecast before them.
 */
export const ROLES = ['signal', 'count', 'wanted', 'guide', 'smoothed', 'forecast', 'lower', 'upper'] as const;
export type Role = (typeof ROLES)[number];

export function isStepped(role: Role): boolean {
  return role === 'count' || role === 'wanted' || role === 'guide';
}

/** Where something is drawn. */
export interface Place {
  /** Lines of one panel share an axis, which has this title. */
  panel: string;
  /** The series that the panel belongs to, by which the legend chooses it. The panels of a loop have none. */
  topic?: string;
}

export interface Line extends Place {
  name: string;
  role: Role;
}

export interface Point extends Line {
  time: number;
  value: number | null;
}

export interface Series extends Line {
  /** Ascending. */
  times: number[];
  /** `null` breaks the line. */
  values: (number | null)[];
  /** It belongs to the latest forecast, over its whole horizon. Other forecast lines hold the end of each earlier one. */
  ahead?: boolean;
  /** Up to this time, only the lows and highs were kept. */
  reducedUntil?: number;
}

export const MARK_KINDS = ['up', 'down', 'unusual', 'alarm'] as const;

/** A moment that is pointed out on a panel, or the time that an alarm lasted. */
export interface Mark extends Place {
  time: number;
  kind: (typeof MARK_KINDS)[number];
  text: string;
  /** An alarm's kind, the value that raised it, and when it cleared. */
  alarm?: AlarmKind;
  value?: number;
  until?: number;
}

export function isActiveAlarm({ alarm, until }: Pick<Mark, 'alarm' | 'until'>): boolean {
  return alarm !== undefined && until === undefined;
}

export interface TopicSummary {
  topic: string;
  inAlarm: boolean;
}

export interface RunData {
  /** The run's label. It is empty for live data, the messages without `msg.run`. */
  name: string;
  /** The times of its first message and of its latest. */
  start: number;
  latest: number;
  series: Series[];
  marks: Mark[];
}

export type Cell = string | number | boolean | null;
export type Row = Record<string, Cell>;

/** `msg.table`: how the rows in the payload are best shown. */
export interface TableLayout {
  /** Those that matter most come first. Columns that are not named follow them. */
  columns: { key: string; title: string; unit: string }[];
  /** It explains the mark `best`. */
  best?: string;
  /** The id of the score node that the rows came from, which is cleared with the chart. */
  source?: string;
}

export interface RunSummary {
  /** It stays with the run until the chart is cleared, even if its label changes. Live data has 0. */
  id: number;
  name: string;
  revision: number;
  unfinished: boolean;
  /** Its series, in the order in which they came. */
  topics: TopicSummary[];
}

/** A revision changes whenever its data does, so the editor fetches only what is new. */
export interface ChartIndex {
  id: string;
  title: string;
  /** Changes when the chart is cleared, which ends the editor's zoom and choice of runs. */
  clearings: number;
  runs: RunSummary[];
  /** A loop's samples have stopped coming. */
  silent: boolean;
  tableRevision: number;
  tableLayout: TableLayout;
}

export interface DecisionRecord {
  time: number;
  /** Instances, ready plus booting. */
  from: number;
  to: number;
  reason: string;
  readings: Record<string, number>;
  run?: string;
  /** It was not carried out. */
  dryRun?: boolean;
}

/** An allocator's answer to the query `decisions`: the latest of `count`, newest first. */
export interface DecisionPage {
  count: number;
  decisions: DecisionRecord[];
}
