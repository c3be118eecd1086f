/** Recognises a counter, such as an energy meter, one sample at a time. A counter is judged by its rate. */
import * as v from 'valibot';
import { HOUR_MS } from '../messages/time';
import { finite } from '../schemas';

/**
 * A series becomes a counter when it has risen `enter` times for each fall, and stops being one below `leave`. A counter
 * that is read each hour and reset each night rises 23 times for each fall.
 */
const RISES_PER_FALL = { enter: 20, leave: 10 };
/** The rate is a mean over this time. With an hour or less, a home's energy meter raised two or three alarms a week. */
const RATE_WINDOW_MS = 2 * HOUR_MS;

export const counterSchema = v.object({
  isCounter: v.boolean(),
  rises: finite,
  falls: finite,
  rate: finite,
  windowMs: finite,
  /** The value from which the series last rose, unless it has fallen since. */
  roseFrom: v.nullable(finite),
  last: v.nullable(v.object({ time: finite, value: finite })),
});
export type CounterState = v.InferOutput<typeof counterSchema>;

export class Counter {
  private readonly own: CounterState;

  constructor(
    saved: CounterState = { isCounter: false, rises: 0, falls: 0, rate: 0, windowMs: 0, roseFrom: null, last: null },
  ) {
    this.own = { ...saved };
  }

  get isCounter(): boolean {
    return this.own.isCounter;
  }

  /** Gives the rise per hour. There is none at a reset, at a dropout to 0, and for a sample that comes late. */
  add(time: number, value: number): number | undefined {
    const { own } = this;
    const { last } = own;
    if (value === 0 || (last && time < last.time)) return undefined;
    own.last = { time, value };
    if (!last) return undefined;

    // A meter whose last digit wavers, as in 2.8, 2.9, 2.8, has taken a rise back and has not fallen.
    const hasFallen = value < last.value && value !== own.roseFrom;
    if (hasFallen) own.falls++;
    else own.rises += Math.sign(value - last.value);
    if (value !== last.value) own.roseFrom = value > last.value ? last.value : null;
    own.isCounter = own.rises >= RISES_PER_FALL[own.isCounter ? 'leave' : 'enter'] * Math.max(1, own.falls);
    if (hasFallen) return undefined;
    const elapsed = time - last.time;
    own.windowMs = Math.min(own.windowMs + elapsed, RATE_WINDOW_MS);
    return (own.rate += (HOUR_MS * (value - last.value) - own.rate * elapsed) / Math.max(elapsed, own.windowMs, 1));
  }

  /** What the counter would show if it had risen by this much per hour during the window of its rate. */
  valueAtRate(perHour: number): number {
    const { last, rate, windowMs } = this.own;
    return Math.max(0, (last?.value ?? 0) + ((perHour - rate) * windowMs) / HOUR_MS);
  }

  state(): CounterState {
    return { ...this.own };
  }
}
