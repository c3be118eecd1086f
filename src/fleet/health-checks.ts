/** Runs the health checker for a fleet's instances, and adds what only a fleet can know: how their peers answer. */
import { HealthChecker, type CheckedAddress, type CheckFrequency } from '../health/checker';
import { isServerFailure, REQUESTS_TO_FAIL, type Fault } from '../health/fault';
import { probeHttp } from '../health/probe';
import { monotonicSeconds } from './clock';
import { isReady, type CheckFailure, type Member } from './core/member';
import type { Supervisor } from './core/supervisor';
import type { Routers } from './routers';

export class HealthChecks {
  private readonly checker = new HealthChecker<Member>({
    addressOf: (member) => this.addressOf(member),
    outcomesOf: ({ id }) => this.routers.outcomes(id),
    closeIdle: ({ id }) => this.routers.closeIdle(id),
    checked: (member, fault) => this.checked(member, fault),
  });
  /**
   * These instances have answered with errors while another instance has not. They get no requests, so only a probe can
   * show that they have recovered.
   */
  private readonly worseThanPeers = new WeakSet<Member>();

  constructor(
    private readonly supervisor: Supervisor,
    private readonly routers: Routers,
    private readonly healthPath: string,
    private readonly onChecked: () => void,
  ) {}

  /** Begins on the instances that are new. */
  update(): void {
    for (const member of this.supervisor.roster.all()) this.checker.add(member);
  }

  close(): void {
    this.checker.close();
  }

  private addressOf(member: Member): CheckedAddress | undefined {
    const isDue = this.supervisor.roster.get(member.id) === member && this.supervisor.needsProbe(member);
    return isDue ? { url: member.url!, healthPath: this.healthPath } : undefined;
  }

  private async checked(member: Member, fault: Fault | undefined): Promise<CheckFrequency> {
    const { rollout } = this.supervisor;
    // This comes first, so that a new version that only fails never gets a user's request.
    const isCompared = !fault && rollout.isCompared(member);
    if (isCompared) {
      const answer = await probeRoot(member);
      const failed = Number(typeof answer !== 'number' || answer >= 500);
      rollout.count(member, 'probes', { served: 1 - failed, failed });
    }

    const failure = fault ? tolerateWrongPath(member, fault) : await this.checkFailedRequests(member);
    this.supervisor.checked(member, failure, monotonicSeconds());
    this.onChecked();
    if (!member.booted) return 'booting';
    return member.fault || isCompared ? 'watched' : 'steady';
  }

  private isSuspected(member: Member): boolean {
    return this.worseThanPeers.has(member) || this.routers.outcomes(member.id).failuresInARow >= REQUESTS_TO_FAIL;
  }

  /** Failed requests are an instance's own fault only if it fails a probe too, and another instance does not. */
  private async checkFailedRequests(member: Member): Promise<CheckFailure | undefined> {
    if (!this.isSuspected(member)) return undefined;
    const answer = await probeRoot(member);
    const isPeer = (other: Member): boolean => !!other.url && isReady(other) && !this.isSuspected(other);
    const peer = isFailure(answer) && this.supervisor.roster.all().find(isPeer);
    if (peer && !isFailure(await probeRoot(peer))) {
      this.worseThanPeers.add(member);
      return typeof answer === 'number'
        ? { kind: 'status', reason: `it answers ${answer} where others do not` }
        : answer;
    }

    this.worseThanPeers.delete(member);
    if (typeof answer !== 'number' || !isFailure(answer)) return undefined;
    const reason = `requests fail, and / answers ${answer}`;
    return { kind: 'status', reason, advice: 'Check the service and what it depends on' };
  }
}

/** An instance that was ready before an edit of Health path is not at fault for not knowing the new path. */
function tolerateWrongPath({ booted }: Member, fault: Fault): CheckFailure {
  return fault.wrongPath && booted ? { ...fault, advice: 'Check Health path' } : fault;
}

function probeRoot({ url }: Member): Promise<number | Fault> {
  return probeHttp({ url: url! }, 'GET', '/');
}

function isFailure(answer: number | Fault): boolean {
  return typeof answer !== 'number' || isServerFailure(answer);
}
