import type { Occupancy, TrafficTotals } from '../fleet/router';

const OFFERED = 0;
const SERVED = 1;
const FAILED = 2;
const MILLISECONDS = 3;
const REQUEST_SECONDS = 4;
const WAITING = 5;
const STREAMS = 6;
const SLOTS = 7;

/**
 * The figures that a fleet reads, in memory that both threads share. The proxy's thread writes them. The memory outlives
 * a thread that dies, so the totals never fall.
 */
export class Counters {
  private readonly slots: Float64Array;
  private inFlight = 0;
  private integratedUntil = 0;

  constructor(readonly memory = new SharedArrayBuffer(SLOTS * Float64Array.BYTES_PER_ELEMENT)) {
    this.slots = new Float64Array(memory);
  }

  totals(): TrafficTotals {
    const { slots } = this;
    return {
      offered: slots[OFFERED],
      served: slots[SERVED],
      failed: slots[FAILED],
      milliseconds: slots[MILLISECONDS],
      requestSeconds: slots[REQUEST_SECONDS],
    };
  }

  occupancy(): Occupancy {
    return { waiting: this.slots[WAITING], streams: this.slots[STREAMS] };
  }

  countRequest(): void {
    this.slots[OFFERED]++;
  }

  countAnswer(status: number, milliseconds: number): void {
    if (status >= 500) return void this.slots[FAILED]++;
    this.slots[SERVED]++;
    this.slots[MILLISECONDS] += milliseconds;
  }

  /** Brings `requestSeconds` up to `now`, and then adds `change` to the requests in flight. */
  changeInFlight(change: number, now: number): void {
    this.slots[REQUEST_SECONDS] += (this.inFlight * (now - this.integratedUntil)) / 1000;
    this.integratedUntil = now;
    this.inFlight += change;
  }

  changeStreams(change: number): void {
    this.slots[STREAMS] += change;
  }

  setWaiting(count: number): void {
    this.slots[WAITING] = count;
  }

  /** Called when the thread has died, and its requests and streams with it. */
  clearOccupancy(): void {
    this.slots[WAITING] = this.slots[STREAMS] = 0;
  }
}
