/** Puts samples that come at uneven times into evenly spaced slots. */
import type { SampleColumns } from '../messages/series';
import { lowerMedian, mean, median, sorted } from './statistics';

/** A wait is the time between two samples. The usual wait and its jitter are measured on this many of the latest waits. */
const WAITS_COMPARED = 2000;
const WAITS_MEASURED = 100;
/** Among fewer waits, the long ones may be outages. */
const MIN_WAITS_FOR_BURSTS = 8;
/** Waits are alike if they are less than this many times apart. */
const ALIKE_RATIO = 1.55;
/** The sample rate has changed after this many unusual waits in a row, if no earlier run was nearly as long. */
const MIN_NEW_RATE_WAITS = 50;
/** Below this, the time between arrivals says more about the delivery of messages than about the sampling. */
const MIN_ARRIVAL_INTERVAL_MS = 500;
/** How far the slots move towards each sample. This follows a drifting clock, but not its jitter. */
const PHASE_GAIN = 0.1;
const ROUND_INTERVALS_MS = [1000, 60_000, 3_600_000]
  .flatMap((unit) => [1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 24, 30].map((count) => count * unit))
  .concat(100, 200, 250, 500);

export class Grid {
  /** The usual time between samples in milliseconds, once there have been two times. */
  readonly interval: number | undefined;
  /** Whether arrivals are so even that a long wait for one means that some were missed. */
  readonly regular: boolean;
  /** Whether times of arrival tell when the samples were taken. */
  readonly live: boolean;
  /** How many waits the interval was measured from. */
  readonly measured: number;
  /** The time of the latest slot, and how many samples have placed it. */
  private phase = NaN;
  private placed = 0;

  /** `times` ascend, and are NaN where unknown. */
  constructor(times: Float64Array) {
    const waits = atPresentRate(recentWaits(times));
    const usual = usualWait(waits);
    this.measured = waits.length;
    this.regular = isRegular(waits, usual);
    this.live = this.regular || (waits.length >= WAITS_MEASURED && median(waits) >= MIN_ARRIVAL_INTERVAL_MS);
    this.interval = waits.length ? exactInterval(waits, usual) : undefined;
  }

  /**
   * Returns how many slots this sample lies after the previous one, or 0 for the same slot. A sample that is not `stamped`
   * has its time of arrival. It gets its own slot, because a burst of such samples is a series that is being played back.
   * Arrival times are used only for a sensor that has reported at uneven times for a long while.
   */
  advance(time: number, stamped: boolean): number {
    const { interval, phase } = this;
    if (!interval || Number.isNaN(time + phase)) {
      const repeated = stamped && time === phase;
      [this.phase, this.placed] = [time, 1];
      return repeated ? 0 : 1;
    }
    if (!stamped && (this.regular || !this.live)) {
      this.phase = time;
      return this.regular ? 1 + missedIn(time - phase, interval) : 1;
    }
    const steps = Math.max(0, Math.round((time - phase) / interval));
    const slot = phase + steps * interval;
    // Uneven samples would move the slots so much that days would have different numbers of slots.
    if (steps) this.phase = slot + (time - slot) * Math.max(this.regular ? PHASE_GAIN : 0, 1 / ++this.placed);
    return steps;
  }
}

/** Whether most waits for a sample lie near the usual one. */
export function isRegular(waits: number[], usual: number): boolean {
  const even = waits.filter((wait) => Math.abs(wait - usual) <= usual / 5).length;
  return usual >= MIN_ARRIVAL_INTERVAL_MS && even >= Math.max(3, 0.6 * waits.length);
}

/** A sample that is merely late, by up to three quarters of an interval, has missed nothing. */
export function missedIn(wait: number, interval: number): number {
  return Math.max(0, Math.floor(wait / interval - 0.75));
}

/** The times between the latest samples, the latest first. */
function recentWaits(times: Float64Array): number[] {
  const waits: number[] = [];
  for (let at = times.length - 1; at > 0 && waits.length < WAITS_COMPARED; at--) {
    if (times[at] > times[at - 1]) waits.push(times[at] - times[at - 1]);
  }
  return waits;
}

function isAlike(wait: number, other: number): boolean {
  return wait < ALIKE_RATIO * other && other < ALIKE_RATIO * wait;
}

/**
 * The median wait, without those of bursts, which are a tenth as long as the long ones. A sensor that reports every
 * 300 s, and every 10 s while it changes, has mostly short waits, but its interval is 300 s.
 */
function usualWait(waits: number[]): number {
  const ascending = sorted(waits);
  const burst = waits.length < MIN_WAITS_FOR_BURSTS ? 0 : ascending[Math.floor(0.9 * (waits.length - 1))] / 10;
  return lowerMedian(ascending.filter((wait) => wait > burst)) ?? 0;
}

/** The waits since the sensor's rate was changed, or all of them. A burst like those before it is no new rate. */
function atPresentRate(waits: number[]): number[] {
  const usual = usualWait(waits);
  const runs = [0];
  for (const wait of waits) {
    if (isAlike(wait, usual)) runs.push(0);
    else runs[runs.length - 1]++;
  }
  const [latest, ...earlier] = runs;
  return latest >= Math.max(MIN_NEW_RATE_WAITS, 2 * Math.max(...earlier)) ? waits.slice(0, latest) : waits;
}

/** The mean of the usual waits, in which jitter cancels. A round interval is preferred if it is within the error of that mean. */
function exactInterval(waits: number[], usual: number): number {
  const alike = waits.filter((wait) => isAlike(wait, usual));
  const latest = alike.slice(0, WAITS_MEASURED);
  // A wait that a burst has cut short lies outside the jitter of the others.
  const middle = lowerMedian(latest)!;
  const reach = Math.max(middle / 50, 5 * median(latest.map((wait) => Math.abs(wait - middle))));
  // With wide jitter, the filter drops more short waits than long waits. So more waits do not make the mean more exact.
  const measured = isAlike(middle - reach, middle) ? alike : latest;
  const single = measured.filter((wait) => Math.abs(wait - middle) <= reach);
  const interval = mean(single);
  const jitter = mean(single.map((wait) => Math.abs(wait - interval)));
  const standardErrors = (4 * jitter) / Math.sqrt(single.length);
  const distance = (other: number): number => Math.abs(other - interval);
  const round = ROUND_INTERVALS_MS.reduce((best, other) => (distance(other) < distance(best) ? other : best));
  return distance(round) <= standardErrors ? round : interval;
}

export interface Slotting {
  /** Samples after this time have their time of arrival, and no timestamp of their own. */
  stampedUntil: number;
  maxSlots: number;
  /**
   * Cycles in slots. A gap that is longer than the series so far is shortened by whole cycles. Without a cycle, the series
   * starts again.
   */
  cycles?: number[];
}

/** A gap of up to this many slots is kept even in a series that is shorter. */
const ALWAYS_BRIDGED = 50;

/** The value in each slot, NaN where there is none. Of several samples in one slot, the last counts. */
export function toSlots(
  grid: Grid,
  { times, values }: SampleColumns,
  { stampedUntil, maxSlots, cycles = [] }: Slotting,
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

  first = Math.max(first, position + 1 - maxSlots);
  const slots = new Float64Array(position + 1 - first).fill(NaN);
  for (let at = 0; at < values.length; at++) {
    if (positions[at] >= first && !Number.isNaN(values[at])) slots[positions[at] - first] = values[at];
  }
  return slots;
}
