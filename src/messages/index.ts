/** The messages that pass between nodes. Times are milliseconds, durations seconds, rates per second. */
import { isMeasurement } from '../values';
import type { Message } from './message';

export type * from './consumer';
export type * from './control';
export type * from './fleet';
export type * from './forecast';
export type * from './message';
export { timeOf, TopicClocks } from './time';

/** As in the core nodes, any `msg.reset` counts, except one that says no. */
export function isReset(msg: Message): boolean {
  return msg.reset !== undefined && msg.reset !== false;
}

/** What `adaptive` tells its consumer before any sample. It measures nothing, so it is neither drawn nor scored. */
export function isOpeningPace({ rateLimit, consumer, control, measured }: Message): boolean {
  return rateLimit !== undefined && (consumer ?? control ?? measured) === undefined;
}

/** A command changes a node's state, and nothing is computed from its payload. */
export function isCommand(msg: Message, measurement: unknown = msg.payload): boolean {
  return (isReset(msg) || msg.setpoint !== undefined || msg.gains !== undefined) && !isMeasurement(measurement);
}
