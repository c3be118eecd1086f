import type { ConnectionOptions } from 'node:tls';
import type { Backend, RouterEvent } from '../fleet/router';
import type { Counters } from './counters';
import type { Refusal } from './own-answers';
import type { StickyCookie } from './sticky';
import { Upstream } from './upstream';
import type { BackendStatistics, ProxySettings } from './types';

/** A request in want of a back end. */
export interface Applicant {
  /** The back ends that have failed it. */
  readonly tried: readonly Upstream[];
  /** From its sticky cookie. */
  readonly stickyToken: string | undefined;
  assign(target: Upstream): void;
  /** Without a refusal: every back end has failed it. */
  unplaced(refusal?: Refusal): void;
}

interface Surroundings {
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
const SWAMPED_MARGIN = 8;

/** Chooses a back end for each request, and keeps those requests in line for which there is none. */
export class Balancer {
  /** A first back end is on its way. */
  booting = false;
  private readonly waiting = new Set<Applicant>();
  private routed: Upstream[] = [];
  /** Left out of the routes, with requests still in flight. */
  private readonly draining = new Set<Upstream>();
  private turn = 0;
  private bootSeenAt = -Infinity;

  constructor(private readonly shared: Surroundings) {}

  get targets(): Upstream[] {
    return [...this.routed, ...this.draining];
  }

  route(backends: Backend[]): void {
    const { backendTls, sticky, emit } = this.shared;
    const keyOf = ({ id, url }: Backend): string => `${url} ${id}`;
    const known = new Map(this.targets.map((target) => [keyOf(target.backend), target]));
    for (const target of this.routed) this.draining.add(target);
    this.routed = backends.map((backend) => {
      const target = known.get(keyOf(backend)) ?? new Upstream(backend, backendTls, emit);
      target.backend = backend;
      target.stickyToken = sticky?.tokenOf(backend) ?? '';
      this.draining.delete(target);
      return target;
    });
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

  place(applicant: Applicant): void {
    if (this.offer(applicant)) return;
    const { settings, counters, emit } = this.shared;
    if (this.waiting.size < settings.maxWaiting) {
      counters.setWaiting(this.waiting.add(applicant).size);
      if (this.waiting.size === 1 && !this.routed.length) emit({ event: 'waiting' });
    } else {
      applicant.unplaced({
        status: 503,
        reason: `${this.shortage()}, and ${settings.maxWaiting} requests are waiting`,
      });
    }
  }

  withdraw(applicant: Applicant): void {
    if (this.waiting.size && this.waiting.delete(applicant)) this.shared.counters.setWaiting(this.waiting.size);
  }

  /** Refuses a request that has waited for too long. The wait timeout runs only while no first back end is booting. */
  expire(applicant: Applicant, waitingSince: number, now: number): void {
    const { waitTimeout, bootWait } = this.shared.settings;
    if (this.booting && !this.routed.length) this.bootSeenAt = now;
    const overTimeout = now - Math.max(waitingSince, this.bootSeenAt) > waitTimeout * 1000;
    const overBootWait = now - waitingSince > Math.max(bootWait, waitTimeout) * 1000;
    if (overTimeout || overBootWait) applicant.unplaced({ status: 503, reason: this.shortage() });
  }

  /** A request on this back end has ended. */
  release(target: Upstream): void {
    target.inFlight--;
    if (this.draining.size && this.draining.has(target)) this.retireIfIdle(target);
    if (this.waiting.size) this.admit();
  }

  maintain(now: number): void {
    for (const target of this.routed) target.maintain(now, this.shared.settings.responseTimeout * 1000);
    this.admit();
  }

  statistics(seconds: number): BackendStatistics[] {
    return this.targets.map((target) => {
      const { backend, health, inFlight, traffic } = target;
      return {
        id: backend.id,
        url: backend.url,
        state: this.draining.has(target) ? 'draining' : health.fault ? 'out' : 'up',
        ...(health.fault && { reason: health.fault.reason }),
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
    for (const applicant of this.waiting) {
      if (!this.offer(applicant) && !this.stickyTarget(applicant)) return;
    }
  }

  /** False if the request has to wait. */
  private offer(applicant: Applicant): boolean {
    if (!this.routed.length) return false;
    const candidates = this.candidates(applicant);
    const target = this.choose(candidates);
    if (!target && candidates.length) return false;

    this.withdraw(applicant);
    if (target) {
      target.inFlight++;
      applicant.assign(target);
    } else {
      applicant.unplaced();
    }
    return true;
  }

  /** Back ends that are out serve when all are: a poor chance is better than none. */
  private candidates(applicant: Applicant): Upstream[] {
    const own = this.stickyTarget(applicant);
    if (own) return [own];
    const { tried } = applicant;
    const untried = tried.length ? this.routed.filter((target) => !tried.includes(target)) : this.routed;
    if (untried.every(isUsable)) return untried;
    return untried.some(isUsable) ? untried.filter(isUsable) : untried;
  }

  private stickyTarget({ stickyToken, tried }: Applicant): Upstream | undefined {
    if (!stickyToken) return undefined;
    const target = this.routed.find((each) => each.stickyToken === stickyToken);
    return target && isUsable(target) && !tried.includes(target) ? target : undefined;
  }

  /** The best of those that have room, and of equals the next in turn. */
  private choose(candidates: Upstream[]): Upstream | undefined {
    const { balance, maxPerBackend = Infinity } = this.shared.settings;
    const { length } = candidates;
    const fewestInFlight = balance === 'least-connections' ? lowest(candidates, ({ inFlight }) => inFlight) : undefined;
    let lowestLoad: number | undefined;

    for (let step = 0; step < length; step++) {
      const target = candidates[(this.turn + step) % length];
      if (target.inFlight >= maxPerBackend) continue;
      if (fewestInFlight !== undefined) {
        if (target.inFlight > fewestInFlight) continue;
      } else if (target.load > SWAMPED_MARGIN) {
        lowestLoad ??= lowest(candidates, ({ inFlight, load }) => (inFlight < maxPerBackend ? load : Infinity));
        if (target.load > 2 * lowestLoad + SWAMPED_MARGIN) continue;
      }
      if (length > 1) this.turn += step + 1;
      return target;
    }
    return undefined;
  }
}

function isUsable(target: Upstream): boolean {
  return target.health.usable;
}

function lowest(targets: Upstream[], measure: (target: Upstream) => number): number {
  return targets.reduce((least, target) => Math.min(least, measure(target)), Infinity);
}
