import type { ConnectionOptions } from 'node:tls';
import type { Backend, RouterEvent } from '../fleet/router';
import { BackendHealth } from './backend-health';
import type { Counters } from './counters';
import type { Refusal } from './own-answers';
import type { StickyCookie } from './sticky';
import { Upstream } from './upstream';
import type { Absence, BackendStatistics, ProxySettings } from './types';

/** A request that needs a back end. */
export interface PendingRequest {
  /** The back ends that have failed it. */
  readonly tried: readonly Upstream[];
  /** From its sticky cookie. */
  readonly stickyToken: string | undefined;
  assign(target: Upstream): void;
  /** Without a refusal: every back end has failed it. */
  unplaced(refusal?: Refusal): void;
}

interface ProxyContext {
  readonly settings: ProxySettings;
  readonly backendTls: ConnectionOptions;
  readonly sticky: StickyCookie | undefined;
  readonly counters: Counters;
  readonly emit: (event: RouterEvent) => void;
}

/**
 * Round robin passes over a back end that has this many requests more than twice those of the least loaded. Equal back
 * ends seldom differ by as much, while one that has hung, or that queued a whole burst alone, soon does.
 */
const OVERLOAD_MARGIN = 8;

/** Chooses a back end for each request, and keeps those requests in line for which there is none. */
export class Balancer {
  absence: Absence = 'down';
  private readonly health = new BackendHealth((event) => this.context.emit(event));
  private readonly waiting = new Set<PendingRequest>();
  private routed: Upstream[] = [];
  /** Left out of the routes, with requests still in flight. */
  private readonly draining = new Set<Upstream>();
  private turn = 0;
  private bootSeenAt = -Infinity;

  constructor(private readonly context: ProxyContext) {}

  get targets(): Upstream[] {
    return [...this.routed, ...this.draining];
  }

  get hasBackends(): boolean {
    return this.routed.length > 0;
  }

  route(backends: Backend[]): void {
    const { backendTls, sticky, emit } = this.context;
    const keyOf = ({ id, url }: Backend): string => `${url} ${id}`;
    const known = new Map(this.targets.map((target) => [keyOf(target.backend), target]));
    for (const target of this.routed) this.draining.add(target);
    this.routed = backends.map((backend) => {
      const target = known.get(keyOf(backend)) ?? new Upstream(backend, backendTls, () => this.health.review());
      target.backend = backend;
      target.stickyToken = sticky?.tokenOf(backend) ?? '';
      this.draining.delete(target);
      return target;
    });
    this.health.route(this.routed);
    for (const target of this.draining) this.retireIfIdle(target);
    this.admit();
    if (this.waiting.size && !backends.length) emit({ event: 'waiting' });
  }

  /** Applies changed settings to the back ends and to those who wait. */
  refresh(): void {
    this.route(this.routed.map(({ backend }) => backend));
  }

  async drained(id: string): Promise<void> {
    const targets = [...this.draining].filter((target) => target.backend.id === id);
    await Promise.all(targets.map((target) => new Promise<void>((resolve) => target.onDrained.push(resolve))));
  }

  place(request: PendingRequest): void {
    if (this.offer(request)) return;
    const { settings, counters, emit } = this.context;
    if (this.waiting.size < settings.maxWaiting) {
      counters.setWaiting(this.waiting.add(request).size);
      if (this.waiting.size === 1 && !this.routed.length) emit({ event: 'waiting' });
    } else {
      request.unplaced({
        status: 503,
        reason: `${this.shortage()}, and ${settings.maxWaiting} requests are waiting`,
      });
    }
  }

  withdraw(request: PendingRequest): void {
    if (this.waiting.size && this.waiting.delete(request)) this.context.counters.setWaiting(this.waiting.size);
  }

  /** Refuses a request that has waited for too long. The wait timeout runs only while no first back end is booting. */
  expire(request: PendingRequest, waitingSince: number, now: number): void {
    const { waitTimeout, bootWait } = this.context.settings;
    const isExpected = this.absence === 'booting' || this.absence === 'recovering';
    if (isExpected && !this.routed.length) this.bootSeenAt = now;
    const overTimeout = now - Math.max(waitingSince, this.bootSeenAt) > waitTimeout * 1000;
    const overBootWait = now - waitingSince > Math.max(bootWait, waitTimeout) * 1000;
    if (overTimeout || overBootWait) request.unplaced({ status: 503, reason: this.shortage() });
  }

  /** A request on this back end has ended. */
  release(target: Upstream): void {
    target.inFlight--;
    if (this.draining.size && this.draining.has(target)) this.retireIfIdle(target);
    if (this.waiting.size) this.admit();
  }

  maintain(now: number): void {
    for (const target of this.routed) target.closeIdle(now);
    this.admit();
  }

  statistics(seconds: number): BackendStatistics[] {
    return this.targets.map((target) => {
      const { backend, inFlight, traffic } = target;
      const fault = this.health.faultOf(target);
      return {
        id: backend.id,
        url: backend.url,
        state: this.draining.has(target) ? 'draining' : fault?.out ? 'out' : 'up',
        ...(fault && { reason: fault.reason }),
        inFlight,
        ...traffic.take(seconds),
      };
    });
  }

  private shortage(): string {
    return this.routed.length ? 'every back end is busy' : 'no back end is ready';
  }

  private retireIfIdle(target: Upstream): void {
    if (target.inFlight) return;
    this.draining.delete(target);
    target.close();
    for (const resolve of target.onDrained) resolve();
  }

  /** One that waits for its own back end does not hold up those behind it. */
  private admit(): void {
    for (const request of this.waiting) {
      if (!this.offer(request) && !this.stickyTarget(request)) return;
    }
  }

  /** False if the request has to wait. */
  private offer(request: PendingRequest): boolean {
    if (!this.routed.length) return false;
    const candidates = this.candidates(request);
    const target = this.choose(candidates);
    if (!target && candidates.length) return false;

    this.withdraw(request);
    if (target) {
      target.inFlight++;
      request.assign(target);
    } else {
      request.unplaced();
    }
    return true;
  }

  /** Back ends that are out serve when all are: a poor chance is better than none. */
  private candidates(request: PendingRequest): Upstream[] {
    const own = this.stickyTarget(request);
    if (own) return [own];
    const { tried } = request;
    const untried = tried.length ? this.routed.filter((target) => !tried.includes(target)) : this.routed;
    if (this.health.allUsable) return untried;
    const usable = untried.filter((target) => this.health.isUsable(target));
    return usable.length ? usable : untried;
  }

  private stickyTarget({ stickyToken, tried }: PendingRequest): Upstream | undefined {
    if (!stickyToken) return undefined;
    const target = this.routed.find((each) => each.stickyToken === stickyToken);
    return target && this.health.isUsable(target) && !tried.includes(target) ? target : undefined;
  }

  /** The best of those that have room, and of equals the next in turn. */
  private choose(candidates: Upstream[]): Upstream | undefined {
    const { balance, maxPerBackend = Infinity } = this.context.settings;
    const { length } = candidates;
    const fewestInFlight = balance === 'least-connections' ? lowest(candidates, ({ inFlight }) => inFlight) : undefined;
    let lowestLoad: number | undefined;

    for (let step = 0; step < length; step++) {
      const target = candidates[(this.turn + step) % length];
      if (target.inFlight >= maxPerBackend) continue;
      if (fewestInFlight !== undefined) {
        if (target.inFlight > fewestInFlight) continue;
      } else if (target.load > OVERLOAD_MARGIN) {
        lowestLoad ??= lowest(candidates, ({ inFlight, load }) => (inFlight < maxPerBackend ? load : Infinity));
        if (target.load > 2 * lowestLoad + OVERLOAD_MARGIN) continue;
      }
      if (length > 1) this.turn += step + 1;
      return target;
    }
    return undefined;
  }
}

function lowest(targets: Upstream[], measure: (target: Upstream) => number): number {
  return targets.reduce((least, target) => Math.min(least, measure(target)), Infinity);
}
