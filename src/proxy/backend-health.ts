/** Decides which back ends get requests. They must pass their health checks, and must not be ejected. */
import type { BackendFault, RouterEvent } from '../fleet/router';
import { HealthChecker, type CheckFrequency } from '../health/checker';
import { chooseEjected } from '../health/ejection';
import { CHECKS_TO_FAIL, type Fault } from '../health/fault';
import type { Upstream } from './upstream';

export class BackendHealth {
  private routed = new Set<Upstream>();
  private ejected = new Set<Upstream>();
  private readonly failedChecks = new WeakMap<Upstream, { count: number; fault: Fault }>();
  private readonly faults = new Map<Upstream, BackendFault>();
  private readonly checker = new HealthChecker<Upstream>({
    addressOf: (target) =>
      this.isStarted() && this.routed.has(target) && !target.backend.checkedByFleet ? target.address : undefined,
    outcomesOf: (target) => target.outcomes,
    closeIdle: (target) => target.closeIdle(),
    checked: (target, fault) => this.checked(target, fault),
  });

  /** A stopped proxy does not check its back ends. It keeps them for the requests that it has already accepted. */
  constructor(
    private readonly emit: (event: RouterEvent) => void,
    private readonly isStarted: () => boolean,
  ) {}

  get allUsable(): boolean {
    return this.faults.size === 0;
  }

  faultOf(target: Upstream): BackendFault | undefined {
    return this.faults.get(target);
  }

  isUsable(target: Upstream): boolean {
    if (!this.faults.get(target)?.out) return true;
    return this.ejected.has(target) && target.failures.isTrialDue(performance.now());
  }

  route(targets: Upstream[]): void {
    this.routed = new Set(targets);
    for (const target of this.faults.keys()) if (!this.routed.has(target)) this.faults.delete(target);
    for (const target of targets) {
      if (target.backend.checkedByFleet) this.failedChecks.delete(target);
      else this.checker.add(target, 'steady');
    }
    this.review();
  }

  /** Applies the results of checks and requests, and emits an event for each change. */
  review(): void {
    const healthy = [...this.routed].filter((target) => !this.checkFailureOf(target));
    const failing = healthy.filter(({ failures }) => failures.reason !== undefined);
    this.ejected = chooseEjected(failing, healthy.length, this.ejected);

    for (const target of this.routed) {
      const checkFailure = this.checkFailureOf(target);
      const reason = checkFailure ?? target.failures.reason;
      const out = checkFailure !== undefined || this.ejected.has(target);
      this.record(target, reason === undefined ? undefined : { reason, out });
    }
  }

  private record(target: Upstream, fault: BackendFault | undefined): void {
    const before = this.faults.get(target);
    if (fault?.reason === before?.reason && fault?.out === before?.out) return;
    const { id } = target.backend;
    if (fault?.out) target.closeIdle();
    if (fault) this.faults.set(target, fault);
    else this.faults.delete(target);
    this.emit(fault ? { event: 'failing', id, fault } : { event: 'recovered', id });
  }

  private checkFailureOf(target: Upstream): string | undefined {
    const failed = this.failedChecks.get(target);
    return failed && failed.count >= CHECKS_TO_FAIL ? (failed.fault.code ?? failed.fault.reason) : undefined;
  }

  private checked(target: Upstream, fault: Fault | undefined): CheckFrequency {
    // A back end that was down and is back starts with no record of failed requests.
    if (!fault && this.checkFailureOf(target)) target.failures.clear();
    if (fault) this.failedChecks.set(target, { count: (this.failedChecks.get(target)?.count ?? 0) + 1, fault });
    else this.failedChecks.delete(target);
    this.review();
    return fault ? 'watched' : 'steady';
  }
}
