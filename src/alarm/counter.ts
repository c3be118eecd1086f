/** Recognises a counter, such as an energy meter, one sample at a time. A counter is judged by its rate. */
import * as v from 'valibot';
import { finite, HOUR_MS } from './basics';

/**
 * A series becomes a counter when it has risen `enter` times for each fall, and stops being one below `leave`. A counter
 * that is read each hour and reset each night rises 23 times for each fall.
 */
const RISES_PER_FALL = { enter: 20, leave: 10 };
/** The usual spacing is the mean of about this many gaps between samples. */
const SPACING_SAMPLES = 20;

export const counterSchema = v.object({
  isCounter: v.boolean(),
  rises: finite,
  falls: finite,
  spacing: finite,
  /** The value from which the series last rose, unless it has fallen since. */
  roseFrom: v.nullable(finite),
  last: v.nullable(v.object({ time: finite, value: finite })),
});
export type CounterState = v.InferOutput<typeof counterSchema>;

export class Counter {
  private readonly own: CounterState;

  constructor(saved: CounterState = { isCounter: false, rises: 0, falls: 0, spacing: 0, roseFrom: null, last: null }) {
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
    // Two samples that happen to arrive together must not look like a very high rate.
    const gap = Math.max(time - last.time, own.spacing, 1);
    own.spacing += (time - last.time - own.spacing) / (own.spacing ? SPACING_SAMPLES : 1);
    return hasFallen ? undefined : ((value - last.value) / gap) * HOUR_MS;
  }

  state(): CounterState {
    return { ...this.own };
  }
}
