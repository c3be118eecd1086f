import { monotonicSeconds } from './clock';
import { isReady, type Fault, type Member } from './core/member';
import type { Supervisor } from './core/supervisor';
import { probePath, probePort } from './probe';
import type { BackendFault } from './router';
import type { Routers } from './routers';

/** Seconds between checks. A request may be waiting for an instance that boots, and a trial needs answers to compare. */
const INTERVAL = { booting: 0.1, watched: 1, steady: 3 };
/** Longer intervals keep a large fleet within this rate. */
const MOST_CHECKS_PER_SECOND = 200;

interface Schedule {
  /** Absent while a check is under way. */
  timer?: NodeJS.Timeout;
  /** What the proxy has seen of it, until a check passes. */
  suspicion?: BackendFault['kind'];
  /** The requests that it had served by the end of its last check. */
  served: number;
}

/** Probes each instance that needs it, on a schedule of its own, and tells the supervisor. */
export class HealthChecks {
  private readonly schedules = new Map<Member, Schedule>();
  private closed = false;

  constructor(
    private readonly supervisor: Supervisor,
    private readonly routers: Routers,
    private readonly healthPath: string,
    private readonly onChecked: () => void,
  ) {}

  /** Begins on the instances that are new. */
  update(): void {
    for (const member of this.supervisor.roster.all()) {
      if (this.schedules.has(member) || !this.isDue(member)) continue;
      const schedule: Schedule = { served: this.routers.outcomes(member.id).served };
      this.schedules.set(member, schedule);
      void this.run(member, schedule);
    }
  }

  /** The proxy has taken this instance out. A long job looks the same to it, so that is confirmed before it counts. */
  suspect(id: string, { kind }: BackendFault): void {
    const member = this.supervisor.roster.get(id);
    const schedule = member && this.schedules.get(member);
    if (!schedule || schedule.suspicion === kind) return;
    schedule.suspicion = kind;
    if (schedule.timer) void this.run(member, schedule);
  }

  close(): void {
    this.closed = true;
    for (const { timer } of this.schedules.values()) clearTimeout(timer);
  }

  private isDue(member: Member): boolean {
    return !this.closed && this.supervisor.roster.get(member.id) === member && this.supervisor.needsProbe(member);
  }

  private async run(member: Member, schedule: Schedule): Promise<void> {
    clearTimeout(schedule.timer);
    schedule.timer = undefined;
    if (!this.isDue(member)) return void this.schedules.delete(member);

    const { suspicion } = schedule;
    const fault = await this.check(member, suspicion);
    if (!this.isDue(member)) return void this.schedules.delete(member);
    if (!fault && schedule.suspicion === suspicion) schedule.suspicion = undefined;

    // An overloaded instance is late for its check too. While it serves requests, it works.
    const { served } = this.routers.outcomes(member.id);
    const isOnlySlow = (fault?.kind === 'hung' || fault?.kind === 'unreachable') && served > schedule.served;
    schedule.served = served;
    this.supervisor.checked(member, isOnlySlow ? undefined : fault, monotonicSeconds());
    this.onChecked();

    const isCompared = await this.compare(member);
    const pace = !member.booted ? 'booting' : member.fault || isCompared ? 'watched' : 'steady';
    const seconds = Math.max(INTERVAL[pace], this.schedules.size / MOST_CHECKS_PER_SECOND);
    if (!this.closed) schedule.timer = setTimeout(() => void this.run(member, schedule), seconds * 1000);
  }

  private async check(member: Member, suspicion: Schedule['suspicion']): Promise<Fault | undefined> {
    const url = member.url!;
    const fault = this.healthPath ? await this.checkHealthPath(url) : await probePort(url);
    if (fault) return fault;
    if (suspicion === 'errors') return this.checkAgainstPeer(member);
    if (suspicion !== 'hung' || this.healthPath) return undefined;
    // Its server runs, but what handles requests may not.
    const answer = await probePath(url, '/');
    return typeof answer === 'number' ? undefined : answer;
  }

  private async checkHealthPath(url: string): Promise<Fault | undefined> {
    const answer = await probePath(url, this.healthPath);
    if (typeof answer !== 'number') return answer;
    // A query may hold a key.
    const reason = `${this.healthPath.split('?')[0]} answers ${answer}`;
    return answer >= 200 && answer < 300 ? undefined : { kind: 'status', reason };
  }

  /** Errors are an instance's own fault only if another does not have them. Otherwise a new one would do no better. */
  private async checkAgainstPeer(member: Member): Promise<Fault | undefined> {
    const peer = this.supervisor.roster.all().find((other) => other !== member && isReady(other) && other.url);
    if (!peer) return undefined;
    const [own, theirs] = await Promise.all([member, peer].map(({ url }) => probePath(url!, '/')));
    if (typeof own !== 'number' || !isError(own) || isError(theirs)) return undefined;
    return { kind: 'status', reason: `it answers ${own} where others do not` };
  }

  /** In a rollout, asks an instance on trial or one of the old version for `/`. Returns whether it was one of those. */
  private async compare(member: Member): Promise<boolean> {
    const { rollout } = this.supervisor;
    const isOnTrial = rollout.isCandidate(member) && !member.proven;
    if (!isReady(member) || !(isOnTrial || member === rollout.predecessor)) return false;
    const failed = Number(isError(await probePath(member.url!, '/')));
    rollout.count(member, 'probes', { served: 1 - failed, failed });
    return true;
  }
}

function isError(answer: number | Fault): boolean {
  return typeof answer !== 'number' || answer >= 500;
}
