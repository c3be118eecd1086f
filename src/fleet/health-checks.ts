import { monotonicSeconds } from './clock';
import { isReady, type Fault, type Member } from './core/member';
import type { Supervisor } from './core/supervisor';
import { askPath, tryPort } from './probe';
import type { Routers } from './routers';

/** Seconds between checks. A request may be waiting for an instance that boots, and a trial needs answers to compare. */
const INTERVAL = { booting: 0.1, watched: 1, steady: 3 };
/** Longer intervals keep a large fleet within this rate. */
const MOST_CHECKS_PER_SECOND = 200;

interface Schedule {
  /** Absent while a check is under way. */
  timer?: NodeJS.Timeout;
  /** The proxy has taken it out, and no check has cleared it since. */
  suspected?: boolean;
  /** Its health path or its port has answered as it should at some time. */
  hasPassed?: boolean;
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
  suspect(id: string): void {
    const member = this.supervisor.roster.get(id);
    const schedule = member && this.schedules.get(member);
    if (!schedule || schedule.suspected) return;
    schedule.suspected = true;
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

    const fault = await this.check(member, schedule);
    if (!this.isDue(member)) return void this.schedules.delete(member);
    schedule.suspected &&= !!fault;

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

  private async check(member: Member, schedule: Schedule): Promise<Fault | undefined> {
    const fault = await (this.healthPath ? this.checkHealthPath(member, schedule) : this.checkPort(member, schedule));
    return fault ?? (schedule.suspected ? this.checkAgainstPeer(member) : undefined);
  }

  /** A server that has never closed a connection in return may just not do so, and is asked over HTTP. */
  private async checkPort({ url }: Member, schedule: Schedule): Promise<Fault | undefined> {
    const fault = await tryPort(url!);
    schedule.hasPassed ||= !fault;
    if (fault?.kind !== 'hung' || schedule.hasPassed) return fault;
    return typeof (await askPath(url!, '/')) === 'number' ? undefined : fault;
  }

  private async checkHealthPath({ url, booted }: Member, schedule: Schedule): Promise<Fault | undefined> {
    const status = await askPath(url!, this.healthPath);
    if (typeof status !== 'number') return status;
    if (status >= 200 && status < 300) return void (schedule.hasPassed = true);

    // An instance that was ready before an edit of the path cannot be blamed for not knowing the new one.
    const wrongPath = status < 500 && !schedule.hasPassed;
    // A query may hold a key.
    const reason = `${this.healthPath.split('?')[0]} answers ${status}`;
    return wrongPath && booted ? undefined : { kind: 'status', reason, wrongPath };
  }

  /** Failing requests are an instance's own fault only if another does better. Otherwise a new one would not either. */
  private async checkAgainstPeer(member: Member): Promise<Fault | undefined> {
    const peer = this.supervisor.roster.all().find((other) => other !== member && isReady(other) && other.url);
    if (!peer) return undefined;
    const own = await askPath(member.url!, '/');
    if (!isError(own) || isError(await askPath(peer.url!, '/'))) return undefined;
    return typeof own === 'number' ? { kind: 'status', reason: `it answers ${own} where others do not` } : own;
  }

  /** In a rollout, asks an instance on trial or one of the old version for `/`. Returns whether it was one of those. */
  private async compare(member: Member): Promise<boolean> {
    const { rollout } = this.supervisor;
    const isOnTrial = rollout.isCandidate(member) && !member.proven;
    if (!isReady(member) || !(isOnTrial || member === rollout.predecessor)) return false;
    const failed = Number(isError(await askPath(member.url!, '/')));
    rollout.count(member, 'probes', { served: 1 - failed, failed });
    return true;
  }
}

function isError(answer: number | Fault): boolean {
  return typeof answer !== 'number' || answer >= 500;
}
