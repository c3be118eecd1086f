/** Puts samples that come at uneven times into evenly spaced slots. */
import type { SampleColumns } from '../messages/series';
import { mean, quantile, sorted } from './statistics';

/** The interval is that of this many of the latest samples, so it follows a sensor whose rate is changed. */
const RECENT_SAMPLES = 100;
/** Below this, the time between arrivals says more about the delivery of messages than about the sampling. */
const SHORTEST_ARRIVAL_INTERVAL_MS = 500;
/** How far the slots move towards each sample: enough to follow a drifting clock, too little to follow its jitter. */
const PHASE_GAIN = 0.1;
const ROUND_INTERVALS_MS = [1000, 60_000, 3_600_000]
  .flatMap((unit) => [1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 24, 30].map((count) => count * unit))
  .concat(100, 200, 250, 500);

export class Grid {
  /** The usual time between samples in milliseconds, once there have been two times. */
  readonly interval: number | undefined;
  /** Whether arrivals are so even that a long wait for one means that some were missed. */
  readonly regular: boolean;
  /** How many waits the interval was measured from. */
  readonly measured: number;
  /** The time of the latest slot, and how many samples have placed it. */
  private phase = NaN;
  private placed = 0;

  /** `times` ascend, and are NaN where unknown. */
  constructor(times: Float64Array) {
    const waits = recentWaits(times);
    const usual = (this.interval = usualInterval(waits)) ?? 0;
    this.measured = waits.length;
    this.regular = isRegular([...waits], usual);
  }

  /**
   * How many slots after the last sample's this one's is: 0 for the same. A sample that is not `stamped` bears its time
   * of arrival; it always has a slot of its own, since a burst of such samples is a series being played back.
   */
  advance(time: number, stamped: boolean): number {
    const { interval, phase } = this;
    if (!interval || Number.isNaN(time + phase)) {
      const repeated = stamped && time === phase;
      [this.phase, this.placed] = [time, 1];
      return repeated ? 0 : 1;
    }
    if (!stamped) {
      this.phase = time;
      return this.regular ? 1 + missedIn(time - phase, interval) : 1;
    }
    const steps = Math.max(0, Math.round((time - phase) / interval));
    const slot = phase + steps * interval;
    if (steps) this.phase = slot + (time - slot) * Math.max(PHASE_GAIN, 1 / ++this.placed);
    return steps;
  }
}

/** Whether most waits for a sample lie near the usual one. */
export function isRegular(waits: number[], usual: number): boolean {
  const even = waits.filter((wait) => Math.abs(wait - usual) <= usual / 5).length;
  return usual >= SHORTEST_ARRIVAL_INTERVAL_MS && even >= Math.max(3, 0.6 * waits.length);
}

/** A sample that is merely late, by up to three quarters of an interval, has missed nothing. */
export function missedIn(wait: number, interval: number): number {
  return Math.max(0, Math.floor(wait / interval - 0.75));
}

/** The times between the latest samples, ascending, without those of samples that came twice. */
function recentWaits(times: Float64Array): Float64Array {
  const waits: number[] = [];
  for (let at = times.length - 1; at > 0 && waits.length < RECENT_SAMPLES; at--) {
    if (times[at] > times[at - 1]) waits.push(times[at] - times[at - 1]);
  }
  const ascending = sorted(waits);
  const echo = waits.length < 8 ? 0 : quantile(ascending, 0.75) / 10;
  return ascending.filter((wait) => wait > echo);
}

/** The median wait, made exact by the sum of the waits, in which jitter cancels; or a round interval as near as that. */
function usualInterval(waits: Float64Array): number | undefined {
  if (!waits.length) return undefined;
  const middle = waits[(waits.length - 1) >> 1];
  const single = waits.filter((wait) => Math.abs(wait - middle) < 0.55 * middle);
  const interval = mean(single);
  const jitter = mean(single.map((wait) => Math.abs(wait - interval)));
  const doubt = (4 * jitter) / Math.sqrt(single.length);
  const distance = (other: number): number => Math.abs(other - interval);
  const round = ROUND_INTERVALS_MS.reduce((best, other) => (distance(other) < distance(best) ? other : best));
  return distance(round) <= doubt ? round : interval;
}

export interface Slotting {
  /** Samples after this time bear their time of arrival. */
  stampedUntil: number;
  mostSlots: number;
  /** Cycles in slots. A gap longer than all that came before it is cut by whole cycles, or else ends that past. */
  cycles?: number[];
}

/** A gap of up to this many slots is kept even in a series that is shorter. */
const ALWAYS_BRIDGED = 50;

/** The value in each slot, NaN where there is none. Of several samples in one slot, the last counts. */
export function toSlots(
  grid: Grid,
  { times, values }: SampleColumns,
  { stampedUntil, mostSlots, cycles = [] }: Slotting,
): Float64Array {
  const positions = new Float64Array(values.length);
  let [position, first] = [-1, 0];
  for (let at = 0; at < values.length; at++) {
    let steps = grid.advance(times[at], times[at] <= stampedUntil);
    const past = position + 1 - first;
    if (steps > Math.max(past, ALWAYS_BRIDGED)) {
      const cycle = cycles.findLast((period) => period <= past);
      steps = cycle ? Math.round(steps % cycle) || Math.round(cycle) : 1;
      if (!cycle) first = position + 1;
    }
    positions[at] = position += steps;
  }

  first = Math.max(first, position + 1 - mostSlots);
  const slots = new Float64Array(position + 1 - first).fill(NaN);
  for (let at = 0; at < values.length; at++) {
    if (positions[at] >= first && !Number.isNaN(values[at])) slots[positions[at] - first] = values[at];
  }
  return slots;
}
