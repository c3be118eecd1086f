/** The messages that pass between nodes. Times are milliseconds, durations seconds, rates per second. */
import { describe, isMeasurement, parseNumber } from './values';

export interface Message {
  payload?: unknown;
  [property: string]: unknown;
}

export type InstanceState = 'booting' | 'ready' | 'draining';

export interface FleetState {
  ready: number;
  booting: number;
  draining: number;
  min: number;
  max: number;
  bootSeconds: number;
  /** For display; deciding never needs it. */
  instances: { id: string; state: InstanceState; cpu?: number; url?: string }[];
  /** Only behind a proxy or in simulation. `latency` is the mean response time in milliseconds. */
  requests?: { offered: number; served: number; latency?: number };
}

/** What a lab experiment adds to its samples. */
export interface RunMarks {
  /** The run's name, by which scores and charts keep runs apart. */
  run?: string;
  /** Set on a run's last sample. */
  complete?: boolean;
}

export interface FleetSample extends Message, RunMarks {
  /** Mean CPU % of the ready instances, against what each is allowed. */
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

export interface Forecast {
  value: number;
  timestamp: number;
  values: number[];
  lower: number[];
  upper: number[];
  order: { p: number; d: number; q: number };
}

export interface Decision {
  action: 'allocate' | 'deallocate' | 'none';
  reason: string;
  /** The sample's CPU %, whose place in the payload the wanted count has taken. */
  cpu: number;
  /** A decider's thresholds, in CPU %. */
  upper?: number;
  lower?: number;
  /** The planner's view, in full instances: demand now, demand one boot ahead, and ready capacity. */
  demand?: number;
  outlook?: Outlook;
  capacity?: number;
}

export interface ConsumerState {
  prefetch: number;
  inFlight: number;
  backlog: number;
  /** Mean milliseconds from release to settlement. */
  latency: number;
  /** The queue ran dry, so the rate says nothing about the prefetch. */
  starved: boolean;
}

export interface ConsumerSample extends Message, RunMarks {
  /** Deliveries released into the flow, per second. */
  payload: number;
  timestamp: number;
  consumer: ConsumerState;
}

export interface Control {
  setpoint: number;
  measured: number;
  error: number;
}

/** `msg.timestamp`, else `now`. */
export function timeOf(msg: Message, now: number): number {
  if (msg.timestamp == null) return now;
  const time = parseNumber(msg.timestamp instanceof Date ? msg.timestamp.getTime() : msg.timestamp);
  if (time === undefined) throw new Error(`msg.timestamp must be in milliseconds, but is ${describe(msg.timestamp)}`);
  return time;
}

/** As in the core nodes, any `msg.reset` counts, except one that says no. */
export function isReset(msg: Message): boolean {
  return msg.reset !== undefined && msg.reset !== false;
}

/** A command changes a node's state, and nothing is computed from its payload. */
export function isCommand(msg: Message, measurement: unknown = msg.payload): boolean {
  return (isReset(msg) || msg.setpoint !== undefined || msg.gains !== undefined) && !isMeasurement(measurement);
}
