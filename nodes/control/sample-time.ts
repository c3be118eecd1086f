import { timeOf, type Message } from '../../src/messages';

/** The present time in milliseconds since 1970, on a clock that is never set. */
export function arrivalTime(): number {
  return performance.timeOrigin + performance.now();
}

/** When a sample was taken, in milliseconds: `msg.timestamp`, else its arrival. */
export function sampleTime(msg: Message): number {
  return timeOf(msg, arrivalTime());
}
