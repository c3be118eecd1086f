/** What a chart holds, as the runtime keeps it and the editor receives it. */

/** How a line is drawn. `lower` and `upper` are the edges of the band round the forecast before them. */
export type Role = 'signal' | 'count' | 'guide' | 'smoothed' | 'forecast' | 'lower' | 'upper';

export interface Line {
  /** Lines of one panel share an axis, which bears this title. */
  panel: string;
  name: string;
  role: Role;
}

export interface Series extends Line {
  /** Milliseconds, ascending. */
  times: number[];
  /** `null` breaks the line. */
  values: (number | null)[];
}

export interface RunData {
  /** Empty for messages without `msg.run`. */
  name: string;
  /** The time of its first message, from which the chart counts. */
  start: number;
  series: Series[];
}

export type Row = Record<string, string | number | boolean | null>;

/** A revision changes whenever its data does, so the editor fetches only what is new. */
export interface ChartIndex {
  id: string;
  title: string;
  runs: { name: string; revision: number }[];
  tableRevision: number;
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
