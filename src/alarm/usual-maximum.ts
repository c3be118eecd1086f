/** How long a sensor's pauses usually are at most. */
import * as v from 'valibot';
import { finite } from '../schemas';
import { fadingOver } from './spans';

/** A pause that comes each weekend is remembered, and one that has stopped coming is forgotten in a few months. */
const HALF_LIFE_DAYS = 14;

export const usualMaximumSchema = v.object({ count: finite, largest: finite, second: finite });
export type UsualMaximumState = v.InferOutput<typeof usualMaximumSchema>;

/** It is the second largest value. So one outage teaches nothing, and a pause that has come twice is normal. */
export class UsualMaximum {
  private readonly own: UsualMaximumState;

  constructor(saved: UsualMaximumState = { count: 0, largest: 0, second: 0 }) {
    this.own = { ...saved };
  }

  get value(): number {
    return this.own.second;
  }

  get count(): number {
    return this.own.count;
  }

  add(value: number, elapsedMs: number): void {
    const { own } = this;
    const fading = fadingOver(elapsedMs, HALF_LIFE_DAYS);
    own.second = Math.max(fading * own.second, Math.min(fading * own.largest, value));
    own.largest = Math.max(fading * own.largest, value);
    own.count++;
  }

  state(): UsualMaximumState {
    return { ...this.own };
  }
}
