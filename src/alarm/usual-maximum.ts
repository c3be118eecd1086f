/** The longest pause that is usual for a sensor. */
import * as v from 'valibot';
import { finite } from '../schemas';
import { fadingOver } from './spans';

/** A pause that comes each weekend is remembered, and one that has stopped coming is forgotten in a few months. */
const HALF_LIFE_DAYS = 14;

export const usualMaximumSchema = v.object({ count: finite, largest: finite, second: finite });
export type UsualMaximumState = v.InferOutput<typeof usualMaximumSchema>;

/** The usual maximum is the second largest value. So one outage is ignored, and a pause that has come twice is normal. */
export class UsualMaximum {
  private readonly data: UsualMaximumState;

  constructor(saved: UsualMaximumState = { count: 0, largest: 0, second: 0 }) {
    this.data = { ...saved };
  }

  get value(): number {
    return this.data.second;
  }

  get count(): number {
    return this.data.count;
  }

  add(value: number, elapsedMs: number): void {
    const { data } = this;
    const fading = fadingOver(elapsedMs, HALF_LIFE_DAYS);
    data.second = Math.max(fading * data.second, Math.min(fading * data.largest, value));
    data.largest = Math.max(fading * data.largest, value);
    data.count++;
  }

  state(): UsualMaximumState {
    return { ...this.data };
  }
}
