import type { Message, RunMarks } from './message';

export type InstanceState = 'booting' | 'ready' | 'unhealthy' | 'draining';

/** A service's traffic since the last sample. A simulator may give `offered` and `served` only. */
export interface RequestReadings {
  /** Requests that arrived, per second, whatever became of them. */
  offered: number;
  /** Requests that an instance answered with a status below 500, per second. */
  served: number;
  /** Requests that an instance answered with 5xx, per second. Those refused or timed out are not among them. */
  failed?: number;
  /** The mean response time of those served, in milliseconds. Absent when none was. */
  latency?: number;
  /** The mean number of requests in flight at the instances, all together. */
  concurrency?: number;
  /** Requests that are waiting for an instance, at the moment of the sample. */
  waiting?: number;
  /** Open WebSockets and event streams, at the moment of the sample. They are no part of `concurrency`. */
  streams?: number;
}

/** The queue that a fleet of workers empties. Without the broker's management API there is only `backlog`. */
export interface QueueReadings {
  /** Messages that no worker has taken yet. */
  backlog: number;
  /** Messages that workers have taken and not yet acknowledged. */
  inProgress?: number;
  /** Messages published and messages acknowledged, per second. */
  arrived?: number;
  finished?: number;
}

export interface FleetState {
  /** In a monitor's sample, the id of the fleet's node, or `host` for the machine that Node-RED runs on. */
  id?: string;
  ready: number;
  /** Instances that are not ready and are expected to be, the `unhealthy` among them. */
  booting: number;
  unhealthy?: number;
  draining: number;
  min: number;
  max: number;
  bootSeconds: number;
  /** The count that was last asked for. In `shadow` mode, a dry run, the fleet does nothing to reach it. */
  wanted?: number;
  shadow?: boolean;
  /** It is in `shadow` mode because it does not hold its lock: another has it, it is being taken, or its broker is down. */
  standby?: 'elsewhere' | 'acquiring' | 'unreachable';
  /** It has been told to stop. Such a sample says nothing about demand. */
  stopped?: boolean;
  /** Why the fleet differs from what was requested. The text begins with advice. */
  warning?: string;
  /** Instances are ready and none has a new CPU reading: the payload repeats the last, or is 0. Decide nothing on it. */
  cpuStale?: boolean;
  /** This is only for display. No decision needs it. */
  instances: { id: string; state: InstanceState; cpu?: number; url?: string }[];
  /** Only behind a proxy or in simulation. */
  requests?: RequestReadings;
  /** Only from a queue monitor. */
  queue?: QueueReadings;
}

/** A sample is also sent when no instance is ready, and at once when work arrives at an empty fleet. */
export interface FleetSample extends Message, RunMarks {
  /** Mean CPU % of the ready instances, against what each is allowed, and 0 with none. With `fleet.queue`, the backlog. */
  payload: number;
  timestamp: number;
  fleet: FleetState;
}

/** A value expected at `timestamp`, with its 80 % bounds. */
export interface Outlook {
  timestamp: number;
  value: number;
  lower: number;
  upper: number;
}

export interface Decision {
  action: 'allocate' | 'deallocate' | 'none';
  reason: string;
  /** Instances, ready plus booting, at the sample and as decided. A payload other than `to` was changed on the way. */
  from: number;
  to: number;
  /**
   * The readings behind the decision: `cpu` (%) or `load` (the user's own), and the sample's figures for requests or
   * the queue.
   */
  readings: { cpu?: number; load?: number } & Partial<RequestReadings & QueueReadings>;
  /**
   * The sample's CPU %, because the payload now holds the wanted count. It is absent if the payload was not a CPU
   * reading.
   */
  cpu?: number;
  /** A decider's thresholds, in CPU %. */
  upper?: number;
  lower?: number;
  /** The planner's view, in full instances: demand now, demand one boot ahead, and ready capacity. */
  demand?: number;
  outlook?: Outlook;
  capacity?: number;
  /** For a queue, in seconds: the estimated wait of the last message in it, and the promise. */
  wait?: number;
  maxWait?: number;
  /** Why the planner cannot meet the demand, advice first: more instances do not help, or the maximum is too low. */
  warning?: string;
}
