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
  /** Set on a run's first sample, where that bears no `reset`. */
  first?: boolean;
  /** Set on the samples that come before a run's load proper. They are not scored. */
  warmup?: boolean;
  /** Set on a run's last sample. */
  complete?: boolean;
}
