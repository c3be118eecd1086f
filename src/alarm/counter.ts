/**
 * Recognizes a counter, such as an energy meter, one sample at a time, and gives its rate. The rule is stricter than the
 * forecast's rule for a counter, because the detector forgets all its ranges whenever the answer changes.
 */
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
  private readonly data: CounterState;

  constructor(
    saved: CounterState = { isCounter: false, rises: 0, falls: 0, rate: 0, windowMs: 0, roseFrom: null, last: null },
  ) {
    this.data = { ...saved };
  }

  get isCounter(): boolean {
    return this.data.isCounter;
  }

  /** Gives the rise per hour. There is none at a reset, at a dropout to 0, and for a sample that comes late. */
  add(time: number, value: number): number | undefined {
    const { data } = this;
    const { last } = data;
    if (value === 0 || (last && time < last.time)) return undefined;
    data.last = { time, value };
    if (!last) return undefined;

    // A meter whose last digit flickers, as in 2.8, 2.9, 2.8, has not fallen. It has only undone a rise.
    const hasFallen = value < last.value && value !== data.roseFrom;
    if (hasFallen) data.falls++;
    else data.rises += Math.sign(value - last.value);
    if (value !== last.value) data.roseFrom = value > last.value ? last.value : null;
    data.isCounter = data.rises >= RISES_PER_FALL[data.isCounter ? 'leave' : 'enter'] * Math.max(1, data.falls);
    if (hasFallen) return undefined;
    const elapsed = time - last.time;
    data.windowMs = Math.min(data.windowMs + elapsed, RATE_WINDOW_MS);
    return (data.rate += (HOUR_MS * (value - last.value) - data.rate * elapsed) / Math.max(elapsed, data.windowMs, 1));
  }

  /** What the counter would show if it had risen by this much per hour during the window of its rate. */
  valueAtRate(perHour: number): number {
    const { last, rate, windowMs } = this.data;
    return Math.max(0, (last?.value ?? 0) + ((perHour - rate) * windowMs) / HOUR_MS);
  }

  state(): CounterState {
    return { ...this.data };
  }
}
