import { clamp } from '../values';

export interface Limits {
  min: number;
  max: number;
}

/** A fleet's own limits, as far as others have narrowed them. Where a minimum and a maximum clash, the minimum holds. */
export class NarrowedLimits implements Limits {
  private readonly narrowings = new Map<object, Partial<Limits>>();

  constructor(private readonly own: Limits) {}

  get min(): number {
    const minimums = [...this.narrowings.values()].map(({ min = 0 }) => min);
    return clamp(Math.max(...minimums), this.own.min, this.own.max);
  }

  get max(): number {
    const maximums = [...this.narrowings.values()].map(({ max = Infinity }) => max);
    return clamp(Math.min(...maximums), this.min, this.own.max);
  }

  narrow(source: object, limits: Partial<Limits> | undefined): void {
    if (limits) this.narrowings.set(source, limits);
    else this.narrowings.delete(source);
  }
}
