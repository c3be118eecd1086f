/** The range of a cyclic series at each phase. It has no width where all cycles agree, as at night for a solar panel. */
import { clamp } from '../../values';
import type { Prediction } from '../prediction';
import type { Bounds } from './bounds';
import type { Track } from './track';

/** The range is taken from this many cycles, so that it covers a week. */
const CYCLES = 7;
/** In cycles, on each side of the phase: an hour of a day, for a sunrise or a shift that comes early or late. */
const REACH = 1 / 24;
/** On each side, as a share of the range, for each cycle ahead. Twice as much did a little worse on home sensors. */
const MARGIN = 0.5;

export class Envelope {
  private readonly reach: number;

  constructor(
    private readonly track: Track,
    private readonly period: number,
  ) {
    this.reach = Math.ceil(REACH * period);
  }

  /** How many of a series' latest values an envelope reads. */
  static lookback(period: number): number {
    return Math.ceil((CYCLES + 1) * period);
  }

  /** Whether this value is usual for a step ahead. Step 0 is the next, and −1 the latest. */
  holds(value: number, step: number): boolean {
    const { min, max } = this.at(step);
    return value >= min && value <= max;
  }

  /**
   * Limits a forecast to the envelope, in place, if the series is now inside the envelope. If the series is outside, only
   * the hours in which it has always had its lowest value are limited. The forecast may leave the range that has been
   * `seen` only as fast as the mean of a cycle is moving.
   */
  limit({ values, lower, upper }: Prediction, seen: Bounds): void {
    const { track, period } = this;
    const present = this.at(-1);
    const latest = track.values[track.length - 1];
    const isWithin = latest >= present.min && latest <= present.max;
    if (!isWithin && present.min === present.max) return;
    const drift = this.drift();
    for (let step = 0; step < values.length; step++) {
      const { min, max } = this.at(step);
      if (!isWithin && max > seen.min) continue;
      const growth = drift * (1 + step / period);
      const value = clamp(clamp(values[step], seen.min - growth, seen.max + growth), min, max);
      // A few cycles do not show how different the next may be, so the band narrows only where they agree exactly.
      const shift = value - values[step];
      lower[step] = min === max ? value : Math.min(value, lower[step] + Math.min(0, shift));
      upper[step] = min === max ? value : Math.max(value, upper[step] + Math.max(0, shift));
      values[step] = value;
    }
  }

  /** How far the mean of a cycle moves from one to the next. It is the smaller of two moves, so one odd day is no drift. */
  private drift(): number {
    const { track } = this;
    const cycle = Math.round(this.period);
    if (track.length <= 2 * cycle) return Infinity;
    const [last, second, third] = [0, 1, 2].map((back) => {
      const end = Math.max(cycle, track.length - back * cycle);
      return track.mean(end - cycle, end);
    });
    return Math.min(Math.abs(last - second), track.length < 3 * cycle ? Infinity : Math.abs(second - third));
  }

  private at(step: number): Bounds {
    const { track, period, reach } = this;
    const first = Math.max(1, Math.ceil((step + reach + 1) / period));
    let lowest = Infinity;
    let highest = -Infinity;
    for (let back = first; back < first + CYCLES; back++) {
      const centre = Math.round(track.length + step - back * period);
      if (centre < reach) break;
      for (let t = centre - reach; t <= centre + reach; t += reach) {
        if (track.values[t] < lowest) lowest = track.values[t];
        if (track.values[t] > highest) highest = track.values[t];
      }
    }
    if (lowest > highest) return { min: -Infinity, max: Infinity };
    const margin = first * MARGIN * (highest - lowest);
    return { min: lowest - margin, max: highest + margin };
  }
}
