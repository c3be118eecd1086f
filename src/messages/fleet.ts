import type { Message, RunMarks } from './message';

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
