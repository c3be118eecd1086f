import { isDeepStrictEqual } from 'node:util';
import { sum } from '../forecast/statistics';
import type { Outcomes } from '../health/fault';
import type { RequestReadings } from '../messages';
import { monotonicSeconds } from './clock';
import type { Backend, Router, RouterEvent, TrafficTotals } from './router';

const TOTALS = ['offered', 'served', 'failed', 'milliseconds', 'requestSeconds'] as const;

/** The proxies in front of a fleet, taken as one. */
export class Routers {
  readonly attached = new Set<Router>();
  private readonly sampledTotals = new WeakMap<Router, TrafficTotals>();
  private sampledAt = monotonicSeconds();
  /** Until the fleet knows its back ends, a proxy that has come through a redeploy keeps its own. */
  private backends: Backend[] | undefined;

  constructor(private readonly onEvent: (event: RouterEvent) => void) {}

  get present(): boolean {
    return this.attached.size > 0;
  }

  get waiting(): number {
    return this.sum((router) => router.occupancy().waiting);
  }

  attach(router: Router): () => void {
    this.attached.add(router);
    this.sampledTotals.set(router, router.totals());
    const unsubscribe = router.onEvent(this.onEvent);
    if (this.backends) router.route(this.backends);
    return () => {
      unsubscribe();
      this.attached.delete(router);
    };
  }

  route(backends: Backend[]): void {
    if (isDeepStrictEqual(backends, this.backends)) return;
    this.backends = backends;
    for (const router of this.attached) router.route(backends);
  }

  drained(id: string): Promise<unknown> {
    return Promise.all([...this.attached].map((router) => router.drained(id)));
  }

  outcomes(id: string): Outcomes {
    const total = (figure: keyof Outcomes): number => this.sum((router) => router.outcomes(id)[figure]);
    return {
      served: total('served'),
      failed: total('failed'),
      failuresInARow: total('failuresInARow'),
      unanswered: total('unanswered'),
    };
  }

  closeIdle(id: string): void {
    for (const router of this.attached) router.closeIdle(id);
  }

  /** The traffic since the last call, as rates over `shortestSeconds` at least. */
  readings(shortestSeconds: number): RequestReadings | undefined {
    const now = monotonicSeconds();
    const seconds = Math.max(shortestSeconds, now - this.sampledAt);
    this.sampledAt = now;
    if (!this.present) return undefined;

    const traffic: TrafficTotals = { offered: 0, served: 0, failed: 0, milliseconds: 0, requestSeconds: 0 };
    for (const router of this.attached) {
      const [before, after] = [this.sampledTotals.get(router)!, router.totals()];
      for (const key of TOTALS) traffic[key] += Math.max(0, after[key] - before[key]);
      this.sampledTotals.set(router, after);
    }
    return {
      offered: traffic.offered / seconds,
      served: traffic.served / seconds,
      failed: traffic.failed / seconds,
      ...(traffic.served > 0 && { latency: traffic.milliseconds / traffic.served }),
      concurrency: traffic.requestSeconds / seconds,
      waiting: this.waiting,
      streams: this.sum((router) => router.occupancy().streams),
    };
  }

  private sum(figureOf: (router: Router) => number): number {
    return sum([...this.attached].map(figureOf));
  }
}
