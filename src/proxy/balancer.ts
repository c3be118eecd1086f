import type { ConnectionOptions } from 'node:tls';
import type { Backend, RouterEvent } from '../fleet/router';
import { BackendHealth } from './backend-health';
import type { Counters } from './counters';
import type { Refusal } from './own-answers';
import type { StickyCookie } from './sticky';
import { Upstream } from './upstream';
import type { NoBackendReason, BackendStatistics, ProxySettings } from './types';

/** A request that needs a back end. */
export interface PendingRequest {
  /** The back ends that have failed it. */
  readonly tried: readonly Upstream[];
  /** From its sticky cookie. */
  readonly stickyToken: string | undefined;
  assign(target: Upstream): void;
  /** Answers the request with an error. Without a `refusal`, the cause is that every back end has failed it. */
  reject(refusal?: Refusal): void;
}

interface BalancerContext {
  readonly settings: ProxySettings;
  readonly backendTls: ConnectionOptions;
  readonly sticky: StickyCookie | undefined;
  readonly counters: Counters;
  readonly emit: (event: RouterEvent) => void;
}

/**
 * Round robin skips a back end that has more than twice the requests of the least loaded back end, plus this many.
 * Equal back ends seldom differ so much. A back end that hangs, or that has received a whole burst alone, soon does.
 */
const OVERLOAD_MARGIN = 8;

/** Chooses a back end for each request. Requests wait in a queue while no back end is available. */
export class Balancer {
  noBackendReason: NoBackendReason = 'down';
  private readonly health = new BackendHealth(
    (event) => this.context.emit(event),
    () => this.context.settings.started,
  );
  private readonly waiting = new Set<PendingRequest>();
  private routed: Upstream[] = [];
  /** These back ends have left the routes, and still have requests in flight. */
  private readonly draining = new Set<Upstream>();
  private turn = 0;
  private bootSeenAt = -Infinity;

  constructor(private readonly context: BalancerContext) {}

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
    this.assignWaiting();
    if (this.waiting.size && !backends.length) emit({ event: 'waiting' });
  }

  /** Applies changed settings to the back ends and to the waiting requests. */
  refresh(): void {
    this.route(this.routed.map(({ backend }) => backend));
  }

  async drained(id: string): Promise<void> {
    const targets = [...this.draining].filter((target) => target.backend.id === id);
    await Promise.all(targets.map((target) => new Promise<void>((resolve) => target.onDrained.push(resolve))));
  }

  place(request: PendingRequest): void {
    if (this.tryAssign(request)) return;
    const { settings, counters, emit } = this.context;
    if (this.waiting.size < settings.maxWaiting) {
      counters.setWaiting(this.waiting.add(request).size);
      if (this.waiting.size === 1 && !this.routed.length) emit({ event: 'waiting' });
    } else {
      request.reject({
        status: 503,
        reason: `${this.waitReason()}, and ${settings.maxWaiting} requests are waiting`,
      });
    }
  }

  withdraw(request: PendingRequest): void {
    if (this.waiting.size && this.waiting.delete(request)) this.context.counters.setWaiting(this.waiting.size);
  }

  /** Refuses a request that has waited for too long. The wait timeout runs only while no first back end is booting. */
  expire(request: PendingRequest, waitingSince: number, now: number): void {
    const { waitTimeout, bootWait } = this.context.settings;
    const isExpected = this.noBackendReason === 'booting' || this.noBackendReason === 'recovering';
    if (isExpected && !this.routed.length) this.bootSeenAt = now;
    const overTimeout = now - Math.max(waitingSince, this.bootSeenAt) > waitTimeout * 1000;
    const overBootWait = now - waitingSince > Math.max(bootWait, waitTimeout) * 1000;
    if (overTimeout || overBootWait) request.reject({ status: 503, reason: this.waitReason() });
  }

  /** A request on this back end has ended. */
  release(target: Upstream): void {
    target.inFlight--;
    if (this.draining.size && this.draining.has(target)) this.retireIfIdle(target);
    if (this.waiting.size) this.assignWaiting();
  }

  maintain(now: number): void {
    for (const target of this.routed) target.closeIdle(now);
    this.assignWaiting();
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

  private waitReason(): string {
    return this.routed.length ? 'every back end is busy' : 'no back end is ready';
  }

  private retireIfIdle(target: Upstream): void {
    if (target.inFlight) return;
    this.draining.delete(target);
    target.close();
    for (const resolve of target.onDrained) resolve();
  }

  /** A request that waits for its sticky back end does not block the requests behind it. */
  private assignWaiting(): void {
    for (const request of this.waiting) {
      if (!this.tryAssign(request) && !this.stickyTarget(request)) return;
    }
  }

  /** False if the request has to wait. */
  private tryAssign(request: PendingRequest): boolean {
    if (!this.routed.length) return false;
    const candidates = this.candidates(request);
    const target = this.choose(candidates);
    if (!target && candidates.length) return false;

    this.withdraw(request);
    if (target) {
      target.inFlight++;
      request.assign(target);
    } else {
      request.reject();
    }
    return true;
  }

  /** If all back ends are out of service, they are all tried, because the request would otherwise fail for certain. */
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

  /** Chooses the best back end that is below its limit. Equal back ends are taken in turn. */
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
  return targets.reduce((minimum, target) => Math.min(minimum, measure(target)), Infinity);
}
