/**
 * Reads total demand, in instances at 100 % CPU, from fleet samples:
 *
 *     demand = CPU × ready × offered / served
 *
 * A late reading belongs to the count of its own time. How late readings are is learned: of all delays, the true one
 * makes the demand jump least when the count changes.
 */
import { clamp } from '../../values';
import type { Sample } from '../sample';

export interface Meter {
  /** Ready instances at the latest samples, newest first. */
  counts: number[];
  /** For each delay, in samples, how much the demand has jumped. */
  jumps: number[];
  last: { cpu: number; load: number; demand: number; offered: number | null; doubted: boolean } | null;
  /** Instances that have lately become ready, and until when their start-up may show in the readings. */
  fresh: { count: number; until: number };
  /** Saturated samples in a row. */
  pinned: number;
}

const DELAYS = 33;
const START_UP_SECONDS = 30;
const FULL = 99;
/** With next to nothing served, the ratio says more of an outage than of demand. */
const HIGHEST_RATIO = 20;

export function newMeter(): Meter {
  return { counts: [], jumps: Array<number>(DELAYS).fill(0), last: null, fresh: { count: 0, until: 0 }, pinned: 0 };
}

export function delayOf({ jumps }: Meter): number {
  return jumps.indexOf(Math.min(...jumps));
}

/** `surprise` is a change of demand that is too large to be believed from one CPU reading. */
export function measure(meter: Meter, sample: Sample, interval: number, surprise: number): number {
  const { cpu, ready, requests } = sample;
  const { last, fresh } = meter;
  const time = sample.timestamp / 1000;
  const load = (cpu / 100) * (requests?.served ? clamp(requests.offered / requests.served, 1, HIGHEST_RATIO) : 1);
  const counts = (meter.counts = last
    ? [ready, ...meter.counts.slice(0, DELAYS)]
    : Array<number>(DELAYS + 1).fill(ready));
  // Clients that wait for their answers are all served, however full the fleet is.
  const hidden = requests ? cpu >= 100 && load <= cpu / 100 : cpu >= FULL;
  if (last && !(hidden && meter.pinned)) compareDelays(meter, load, last.load);
  const delay = delayOf(meter);
  const count = counts[delay];
  if (count > counts[delay + 1]) {
    fresh.count = count - counts[delay + 1] + (time < fresh.until ? fresh.count : 0);
    fresh.until = time + Math.max(START_UP_SECONDS, 1.5 * interval);
  }

  // CPU stops at 100 %. Only a little is assumed to be hidden above it, since this figure is learned from.
  const wasPinned = meter.pinned > 0;
  meter.pinned = hidden ? meter.pinned + 1 : 0;
  let demand = load * count * (1 + Math.min(0.1, wasPinned ? 0.04 * meter.pinned : 0));
  let doubted = false;
  if (last) {
    const expected = requests && last.offered ? (last.demand * requests.offered) / last.offered : last.demand;
    if (cpu === last.cpu && load === last.load && cpu < FULL && count !== counts[delay + 1]) {
      demand = last.demand;
    } else if (time < fresh.until && fresh.count < count && !wasPinned) {
      // The least that the older instances can be carrying, were the new ones at 100 % from starting up.
      const least = ((demand - fresh.count) * count) / (count - fresh.count);
      demand = Math.min(demand, Math.max(least, expected));
    }
    doubted = !last.doubted && !wasPinned && Math.abs(demand - expected) > surprise;
    if (doubted) demand = expected;
  }
  meter.last = { cpu, load, demand, offered: requests?.offered ?? null, doubted };
  return demand;
}

function compareDelays({ counts, jumps }: Meter, load: number, loadBefore: number): void {
  if (!load || !loadBefore || counts.every((count) => count === counts[0])) return;
  const change = Math.log(load / loadBefore);
  for (let delay = 0; delay < DELAYS; delay++) {
    const jump = Math.abs(change + Math.log(counts[delay] / counts[delay + 1]));
    jumps[delay] = 0.999 * jumps[delay] + Math.min(jump, 1) - Math.min(Math.abs(change), 1);
  }
}
