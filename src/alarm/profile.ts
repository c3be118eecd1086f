/** The usual value at each time of a day or a week. */
import * as v from 'valibot';
import { finite } from '../schemas';

export interface Cycle {
  periodMs: number;
  slots: number;
  /** The profile is the mean of about this many periods, so that one odd period changes it little. */
  memory: number;
}

export const profileSchema = v.object({ means: v.array(v.nullable(finite)), slot: finite, sum: finite, count: finite });
export type ProfileState = v.InferOutput<typeof profileSchema>;

export class Profile {
  /** NaN for a slot that has had no sample. */
  private readonly means: Float64Array;
  private slot: number;
  private sum: number;
  private count: number;

  constructor(
    private readonly cycle: Cycle,
    { means, slot, sum, count }: ProfileState = { means: [], slot: 0, sum: 0, count: 0 },
  ) {
    this.means = new Float64Array(cycle.slots).map((_, index) => means[index] ?? NaN);
    [this.slot, this.sum, this.count] = [slot, sum, count];
  }

  /** Moves to this time, and gives the mean of earlier periods there, or NaN if there is none. */
  moveTo(time: number, ageMs: number): number {
    const slot = Math.floor((time / this.cycle.periodMs) * this.cycle.slots);
    if (slot !== this.slot) {
      if (this.count) this.endSlot(ageMs);
      [this.slot, this.sum, this.count] = [slot, 0, 0];
    }
    return this.means[this.index()];
  }

  add(value: number): void {
    this.sum += value;
    this.count++;
  }

  state(): ProfileState {
    const { slot, sum, count } = this;
    return { means: Array.from(this.means, (mean) => (Number.isNaN(mean) ? null : mean)), slot, sum, count };
  }

  private endSlot(ageMs: number): void {
    const periods = Math.min(1 + Math.floor(ageMs / this.cycle.periodMs), this.cycle.memory);
    const [earlier, latest] = [this.means[this.index()], this.sum / this.count];
    this.means[this.index()] = Number.isNaN(earlier) ? latest : earlier + (latest - earlier) / periods;
  }

  private index(): number {
    const { slots } = this.cycle;
    return ((this.slot % slots) + slots) % slots;
  }
}
