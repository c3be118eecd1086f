import { monotonicSeconds } from './clock';
import { isReady, type Fault, type Member } from './core/member';
import type { Supervisor } from './core/supervisor';
import { askPath, tryPort } from './probe';
import type { Routers } from './routers';

/** Seconds between checks. A request may be waiting for an instance that boots, and a trial needs answers to compare. */
const INTERVAL = { booting: 0.1, watched: 1, steady: 3 };
/** Longer intervals keep a large fleet within this rate. */
const MOST_CHECKS_PER_SECOND = 200;
/** What an overloaded instance shows too. */
const LATE: Fault['kind'][] = ['hung', 'stalled', 'unreachable'];

interface Schedule {
  /** Absent while a check is under way. */
  timer?: NodeJS.Timeout;
  /** The proxy has taken it out, and it has not been seen to serve since. */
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

  /** The proxy uses this instance again. One good answer does not clear one that answers worse than its peers. */
  acquit(id: string): void {
    const member = this.supervisor.roster.get(id);
    const schedule = member && this.schedules.get(member);
    if (schedule && member.fault?.kind !== 'status') schedule.suspected = false;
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

    // An overloaded instance is late for its check too. While it serves requests, it works.
    const { served } = this.routers.outcomes(member.id);
    const isOnlySlow = fault && LATE.includes(fault.kind) && served > schedule.served;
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
    if (fault || !(schedule.suspected || this.isSpareForStalled(member))) return fault;

    const answer = await askPath(member.url!, '/');
    if (isError(answer)) return this.judgeAgainstPeer(member, answer);
    schedule.suspected = false;
    return undefined;
  }

  private isSuspected(member: Member): boolean {
    return !!this.schedules.get(member)?.suspected;
  }

  /** A new instance is no better than one whose requests hang until it has answered one itself. */
  private isSpareForStalled({ booted }: Member): boolean {
    const isStalled = (other: Member): boolean => other.fault?.kind === 'stalled' && this.isSuspected(other);
    return !booted && this.supervisor.roster.all().some(isStalled);
  }

  /** A server that has never closed a connection in return may just not do so, and is asked over HTTP. */
  private async checkPort({ url }: Member, schedule: Schedule): Promise<Fault | undefined> {
    const fault = await tryPort(url!);
    schedule.hasPassed ||= !fault;
    if (fault?.kind !== 'hung' || schedule.hasPassed) return fault;
    return typeof (await askPath(url!, '/')) === 'number' ? undefined : fault;
  }

  private async checkHealthPath({ url, booted, outdated }: Member, schedule: Schedule): Promise<Fault | undefined> {
    const status = await askPath(url!, this.healthPath);
    // A query may hold a key.
    const [path] = this.healthPath.split('?');
    if (typeof status !== 'number') {
      if (status.kind !== 'hung' || (await tryPort(url!))) return status;
      return { kind: 'stalled', reason: `${path} does not answer in time` };
    }
    if (status >= 200 && status < 300) return void (schedule.hasPassed = true);

    // An instance that was ready before an edit of the path cannot be blamed for not knowing the new one.
    const wrongPath = status < 500 && !schedule.hasPassed;
    if (wrongPath && booted && outdated) return undefined;
    const advice = wrongPath && booted ? 'Check Health path' : undefined;
    return { kind: 'status', reason: `${path} answers ${status}`, wrongPath, advice };
  }

  /**
   * Failing requests are an instance's own fault only if another does better. With none to compare it with, one that
   * does not answer is stalled, and stays until a spare does.
   */
  private async judgeAgainstPeer(member: Member, answer: number | Fault): Promise<Fault | undefined> {
    const isPeer = (other: Member): boolean => other !== member && isReady(other) && !this.isSuspected(other);
    const peerUrl = this.supervisor.roster.all().find((other) => other.url && isPeer(other))?.url;
    if (peerUrl && !isError(await askPath(peerUrl, '/'))) {
      return typeof answer === 'number'
        ? { kind: 'status', reason: `it answers ${answer} where others do not` }
        : answer;
    }
    if (typeof answer !== 'number')
      return !peerUrl && answer.kind === 'hung' ? { ...answer, kind: 'stalled' } : undefined;

    // A 503 is how a service sheds load, which is for the policy to mend.
    if (answer === 503) return undefined;
    return {
      kind: 'status',
      reason: `requests fail, and / answers ${answer}`,
      advice: 'Check the service and what it depends on',
    };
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
