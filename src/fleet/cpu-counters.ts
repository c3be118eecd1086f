import { setTimeout as sleep } from 'node:timers/promises';
import type { CpuReading } from './providers/types';

/** Two running totals in one unit: the CPU time that an instance has used, and the time it was allowed. */
export interface CpuCounter {
  used: number;
  allowed: number;
}

/** The kernel counts CPU time in steps of 10 ms, so a shorter window would be mostly rounding. */
const MIN_WINDOW_MS = 200;
const FIRST_WINDOW_MS = 500;

/** Readings from running totals: each covers the time since the last, and never the time since the start. */
export class CpuCounters {
  private before = new Map<string, CpuCounter>();
  private readAt = -Infinity;

  constructor(private readonly read: (ids: string[]) => Promise<Map<string, CpuCounter>>) {}

  async measure(ids: string[]): Promise<CpuReading[]> {
    if (!ids.some((id) => this.before.has(id))) {
      await this.advance(ids);
      await sleep(FIRST_WINDOW_MS);
    }
    const early = this.readAt + MIN_WINDOW_MS - performance.now();
    if (early > 0) await sleep(early);
    const before = await this.advance(ids);
    const timestamp = Date.now();
    return [...this.before].flatMap(([id, { used, allowed }]) => {
      const last = before.get(id);
      // A total that has fallen has lost a process or been restarted, and tells nothing.
      if (!last || used < last.used || allowed <= last.allowed) return [];
      return [{ id, cpu: (100 * (used - last.used)) / (allowed - last.allowed), timestamp }];
    });
  }

  /** Takes new totals, and returns the ones they replace. */
  private async advance(ids: string[]): Promise<Map<string, CpuCounter>> {
    const { before } = this;
    this.before = await this.read(ids);
    this.readAt = performance.now();
    return before;
  }
}
