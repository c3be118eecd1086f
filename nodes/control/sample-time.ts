import { timeOf, type Message } from '../../src/messages';

const DAY_MS = 86_400_000;

/** When a sample was taken, in milliseconds: `msg.timestamp`, else its arrival on a clock that is never set. */
export function sampleTime(msg: Message): number {
  const now = performance.timeOrigin + performance.now();
  const time = timeOf(msg, now);
  // Many sensors stamp in Unix seconds, which as milliseconds would slow the integral a thousandfold.
  return Math.abs(1000 * time - now) < DAY_MS ? 1000 * time : time;
}
