import type { Sample } from '../../scaling/sample';

/** Reads the demand from one source, and keeps what it learns to itself. */
export interface DemandEstimator {
  /** `spikeSize` is a change of load that is too large to be believed from one reading. */
  estimate(sample: Sample, timing: Timing, spikeSize: number): Demand;
}

/** All that a planner is told of a sample, whatever the sample measured. */
export interface Demand {
  /** The work that arrives, in fully busy instances. */
  load: number;
  /** How much of the load one instance should carry: 0.8 if it counts as full at 80 %. */
  capacity: number;
  /** While `load` cannot be measured: the instances that the work fills at most. */
  unprovenInstances?: number | undefined;
  /** Nothing arrives, waits or is being worked on. Never true of a source that would not see work at an empty fleet. */
  idle: boolean;
  /** Bounds on the count that the source knows of and no forecast could. `atMost` wins. */
  atLeast?: Bound | undefined;
  atMost?: Bound | undefined;
  /** Seconds by which the reading trails the fleet. */
  delay?: number;
  /** For this many seconds until now the load was too high to be read. It was probably what it is now. */
  censoredSeconds?: number;
  /** An overload makes all requests wait, and not only the excess. */
  queues?: boolean;
  /** Earlier loads were measured in another unit, and cannot be compared with this load. */
  rescaled?: boolean | undefined;
  /** Present where work may wait. */
  backlog?: Backlog;
  /** What keeps the fleet from meeting the demand, advice first. */
  warning?: string | undefined;
}

export interface Bound {
  count: number;
  /** The beginning of a sentence, such as "The CPU is full". */
  cause: string;
}

export interface Backlog {
  /** Instance-seconds of work that wait. */
  work: number;
  /** Instance-seconds in one job, and the instances that have a job. */
  jobSeconds: number;
  busy: number;
  /** Seconds that a job may wait. */
  maxWait: number;
}

/** When a sample came. All in seconds. */
export interface Timing {
  /** A clock that only moves forward. */
  uptime: number;
  /** Since the last sample. */
  elapsed: number;
  /** The usual time between samples. */
  interval: number;
}

/** Loads can no longer be compared once what one instance does has changed by this factor in one sample. */
const RESCALING_FACTOR = 2;

/** Whether a capacity or a job time has become known, or has jumped. */
export function hasJumped(before: number | null, now: number | null): boolean {
  return before && now ? Math.max(before / now, now / before) > RESCALING_FACTOR : before !== now;
}
