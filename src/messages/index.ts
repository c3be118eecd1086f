/** The messages that pass between nodes. Times are milliseconds, durations seconds, rates per second. */
import { isMeasurement } from '../values';
import type { Message } from './message';

export type * from './consumer';
export type * from './control';
export type * from './fleet';
export type * from './forecast';
export type * from './message';
export { timeOf, TopicClocks } from './time';

/** As in the core nodes, any value of `msg.reset` is a reset, except `false`. */
export function isReset(msg: Message): boolean {
  return msg.reset !== undefined && msg.reset !== false;
}

/** Whether this is the rate that `adaptive` sends before any sample. It has no measurement, so it is not drawn or scored. */
export function isOpeningPace({ rateLimit, consumer, control, measured }: Message): boolean {
  return rateLimit !== undefined && (consumer ?? control ?? measured) === undefined;
}

/** A command changes a node's state, and nothing is computed from its payload. */
export function isCommand(msg: Message, measurement: unknown = msg.payload): boolean {
  return (isReset(msg) || msg.setpoint !== undefined || msg.gains !== undefined) && !isMeasurement(measurement);
}
