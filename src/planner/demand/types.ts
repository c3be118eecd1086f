/** All that a planner is told of a sample, whatever the sample measured. */
export interface Demand {
  /** The work that arrives, in fully busy instances. */
  load: number;
  /** How much of that one instance should carry: 0.8 if it counts as full at 80 %. */
  capacity: number;
  /** While `load` cannot be told: the instances that the work would fill, if none can do more than one has done. */
  unprovenInstances?: number;
  /** Nothing arrives, waits or is being worked on. Never true of a source that would not see work at an empty fleet. */
  idle: boolean;
  /** Bounds on the count that the source knows of and no forecast could. `atMost` wins. */
  atLeast?: Bound;
  atMost?: Bound;
  /** Seconds by which the reading trails the fleet. */
  delay?: number;
  /** For this many seconds until now the load was too high to be read. It was probably what it is now. */
  censoredSeconds?: number;
  /** The share of all work that suffers in an overload, beside the excess itself. */
  lateShare?: number;
  /** Earlier loads were measured by another yardstick, and cannot be compared with this one. */
  rescaled?: boolean;
  /** Present where work may wait. */
  backlog?: Backlog;
  /** What keeps the fleet from meeting the demand, advice first. */
  warning?: string;
}

export interface Bound {
  count: number;
  reason: string;
}

export interface Backlog {
  /** Instance-seconds of work that wait. */
  work: number;
  /** Instance-seconds in one job, and the instances that have one. */
  jobSeconds: number;
  busy: number;
  /** The load was inferred from the count of workers, so much of its noise is the planner's own doing. */
  isInferred: boolean;
  /** Seconds that a job may wait. */
  maxWait: number;
}

/** When a sample came. All in seconds. */
export interface Timing {
  time: number;
  /** Since the last sample. */
  elapsed: number;
  /** The usual time between samples. */
  interval: number;
}
