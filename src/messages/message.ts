export interface Message {
  payload?: unknown;
  [property: string]: unknown;
}

/** What a lab experiment adds to its samples. */
export interface RunMarks {
  /** The run's name, by which scores and charts keep runs apart. */
  run?: string;
  /** Describes what is played. Runs under the same load compete for the best score. */
  load?: string;
  /** It is set on a run's first sample, if that sample has no `reset`. */
  first?: boolean;
  /** It is set on the samples that come before a run's real load. They are not scored. */
  warmup?: boolean;
  /** Set on a run's last sample. */
  complete?: boolean;
}
