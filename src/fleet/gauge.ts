import type { FleetState } from '../messages';
import type { Member } from './roster';
import type { Router } from './router';
import type { Reading } from './types';

type Totals = ReturnType<Router['totals']>;

/** Turns a fleet's readings, and its routers' running totals, into the figures of one sample. */
export class Gauge {
  private totals = new WeakMap<Router, Totals>();
  private since = performance.now();

  constructor(private readonly warmupSeconds: number) {}

  /** The ready instances whose start-up is over. */
  warm(ready: Member[], now: number): Member[] {
    return ready.filter((member) => now >= this.warmAt(member));
  }

  /**
   * The mean CPU of the members that have a reading, or nothing when no reading is new. Requests are spread evenly, so
   * those with a reading stand for those without.
   */
  cpu(members: Member[], readings: Reading[]): number | undefined {
    const byId = new Map(readings.map((reading) => [reading.id, reading]));
    const values: number[] = [];
    let news = false;
    for (const member of members) {
      const reading = byId.get(member.id);
      if (!reading || member.state !== 'ready' || reading.timestamp < this.warmAt(member)) continue;
      news ||= reading.timestamp > (member.reading?.timestamp ?? -Infinity);
      member.reading = reading;
      values.push(reading.cpu);
    }
    return news ? values.reduce((sum, value) => sum + value) / values.length : undefined;
  }

  watch(router: Router): void {
    this.totals.set(router, router.totals());
  }

  /** The traffic since the last call. */
  requests(routers: Set<Router>): FleetState['requests'] {
    const now = performance.now();
    const seconds = (now - this.since) / 1000;
    const sum = { offered: 0, served: 0, milliseconds: 0 };
    for (const router of routers) {
      const [before, after] = [this.totals.get(router), router.totals()];
      for (const key of ['offered', 'served', 'milliseconds'] as const) sum[key] += after[key] - (before?.[key] ?? 0);
      this.totals.set(router, after);
    }
    this.since = now;
    if (!routers.size) return undefined;
    const rates = { offered: sum.offered / seconds, served: sum.served / seconds };
    return sum.served ? { ...rates, latency: sum.milliseconds / sum.served } : rates;
  }

  private warmAt({ adopted, since }: Member): number {
    return adopted ? -Infinity : since + this.warmupSeconds * 1000;
  }
}
