import type { Backend } from '../fleet/router';
import type { Refusal } from './heads';
import { Target } from './target';
import type { BackendStatistics, ProxySettings } from './types';

/** A request in want of a back end. */
export interface Applicant {
  /** The back ends that have failed it. */
  readonly tried: readonly Target[];
  assign(target: Target): void;
  unplaced(refusal?: Refusal): void;
}

/** Penalties in the choice of a back end. Each outweighs the one before, and the first any count of requests. */
const FULL = 2 ** 24;
const OUT = 2 ** 26;

/** Chooses a back end for each request, and keeps those requests in line for which there is none. */
export class Balancer {
  readonly waiting = new Set<Applicant>();
  private routed: Target[] = [];
  /** Left out of the routes, with requests still in flight. */
  private readonly draining = new Set<Target>();
  private turn = 0;

  constructor(private readonly shared: { settings: ProxySettings }) {}

  get targets(): Target[] {
    return [...this.routed, ...this.draining];
  }

  route(backends: Backend[]): void {
    const keyOf = ({ id, url }: Backend): string => `${url} ${id}`;
    const known = new Map(this.targets.map((target) => [keyOf(target.backend), target]));
    for (const target of this.routed) this.draining.add(target);
    this.routed = backends.map((backend) => known.get(keyOf(backend)) ?? new Target(backend));
    for (const target of this.routed) this.draining.delete(target);
    for (const target of this.draining) this.retire(target);
    this.admit();
  }

  async drained(id: string): Promise<void> {
    const targets = [...this.draining].filter((target) => target.backend.id === id);
    await Promise.all(targets.map((target) => new Promise<void>((resolve) => target.onDrained.push(resolve))));
  }

  place(applicant: Applicant): void {
    if (this.offer(applicant)) return;
    const { maxWaiting } = this.shared.settings;
    if (this.waiting.size < maxWaiting) this.waiting.add(applicant);
    else applicant.unplaced({ status: 503, reason: `${this.shortage()}, and ${maxWaiting} requests are waiting` });
  }

  shortage(): string {
    return this.routed.length ? 'every back end is busy' : 'no back end is ready';
  }

  /** A request on this back end has ended. */
  release(target: Target): void {
    target.inFlight--;
    if (this.draining.has(target)) this.retire(target);
    if (this.waiting.size) this.admit();
  }

  statistics(seconds: number): BackendStatistics[] {
    return this.targets.map((target) => ({
      ...target.backend,
      state: this.draining.has(target) ? 'draining' : target.fault ? 'out' : 'up',
      ...(target.fault && { reason: target.fault }),
      inFlight: target.inFlight,
      ...target.meter.take(seconds),
    }));
  }

  private retire(target: Target): void {
    target.closeIdle();
    if (target.inFlight) return;
    this.draining.delete(target);
    for (const resolve of target.onDrained) resolve();
  }

  private admit(): void {
    for (const applicant of this.waiting) {
      if (!this.offer(applicant)) return;
    }
  }

  /**
   * Takes the back end with the lowest cost, and of equals the next in turn; false if the request has to wait. Back ends
   * that are out serve when all are: a poor chance is better than none, and shows at once when one has recovered.
   */
  private offer(applicant: Applicant): boolean {
    const { routed } = this;
    const { balance, maxPerBackend = Infinity } = this.shared.settings;
    const now = performance.now();
    let best = -1;
    let lowest = Infinity;
    for (let step = 0; step < routed.length && lowest > 0; step++) {
      const index = (this.turn + step) % routed.length;
      const target = routed[index];
      if (applicant.tried.includes(target)) continue;
      const load = target.inFlight >= maxPerBackend ? FULL : balance === 'round-robin' ? 0 : target.inFlight;
      const cost = load + (target.isOut(now) ? OUT : 0);
      if (cost < lowest) [best, lowest] = [index, cost];
    }
    if (!routed.length || lowest % OUT === FULL) return false;
    this.waiting.delete(applicant);
    if (best < 0) {
      applicant.unplaced();
    } else {
      this.turn = best + 1;
      applicant.assign(routed[best]);
    }
    return true;
  }
}
