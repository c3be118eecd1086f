import { backoffSeconds } from '../runtime/backoff';
import { inSlices } from '../runtime/slices';
import { Turns } from '../turns';
import { reasonOf } from '../values';
import { monotonicSeconds } from './clock';
import type { Answers } from './core/error-rates';
import { isReady, isStaying, type Member } from './core/member';
import type { Creation } from './core/reconcile';
import type { Supervisor } from './core/supervisor';
import { HealthChecks } from './health-checks';
import { meanCpu, warmMembers } from './mean-cpu';
import { CALL_SECONDS, ProviderCalls } from './provider-calls';
import type { Provider } from './providers/types';
import type { Routers } from './routers';
import type { JobReader } from './types';
import { MAX_JOB_SECONDS, WorkerJobs } from './worker-jobs';

export interface ControlLoopOptions {
  drainSeconds: number;
  warmupSeconds: number;
  healthPath: string;
  jobReaders: ReadonlySet<JobReader>;
  /** Asked just before each change. It is false once the fleet's lock has run out. */
  mayAct(): boolean;
}

export interface ControlLoopListener {
  /** The supervisor may have new events or a new state. */
  changed(): void;
  /** The supervisor has learned which instances run, and which of them are ready. */
  synced(): void;
  /** The provider has named its cluster or region. Closing the loop now prevents any change there. */
  located(location: string): void;
}

/** The provider is listed this many times as often while the fleet changes, and while a request waits for an instance. */
const FASTER_POLLING = { changing: 4, awaited: 20 };
const MAX_RETRY_SECONDS = 30;
/** An unhealthy instance gets only this long to end. It finishes no work, and may block its replacement. */
const UNHEALTHY_DRAIN_SECONDS = 5;

/** Lists and checks the instances, and carries out what the supervisor plans. */
export class ControlLoop {
  /** Why the provider cannot be listed. */
  outage: { reason: string; failures: number } | undefined;
  /** A round is under way. */
  running = false;
  private readonly checks: HealthChecks;
  private readonly jobs: WorkerJobs;
  private readonly calls = new ProviderCalls();
  private readonly countedOutcomes = new WeakMap<Member, Answers>();
  private readonly turns = new Turns();
  private timer: NodeJS.Timeout | undefined;
  private pendingChange: NodeJS.Immediate | undefined;
  private notice: string | undefined;
  private retiring = 0;
  private synced = false;
  private woken = false;

  constructor(
    readonly supervisor: Supervisor,
    private readonly provider: Provider,
    private readonly routers: Routers,
    private readonly options: ControlLoopOptions,
    private readonly listener: ControlLoopListener,
  ) {
    this.jobs = new WorkerJobs(options.jobReaders, provider, () => supervisor.roster.all());
    this.checks = new HealthChecks(supervisor, routers, options.healthPath, () => {
      if (!this.synced && supervisor.synced) this.wake();
      if (supervisor.events.length) this.changedSoon();
    });
  }

  /** Schedules a round. Only one round runs at a time, and at most one more waits. */
  wake(seconds = 0): void {
    clearTimeout(this.timer);
    if (this.running) this.woken = true;
    else if (!this.calls.closed) this.timer = setTimeout(() => void this.round(), seconds * 1000);
  }

  /** The mean CPU of the ready instances, if any has a new reading. */
  async readCpu(): Promise<number | 'warming up' | 'no new reading'> {
    const { warmupSeconds } = this.options;
    const warm = warmMembers(this.supervisor.roster.all(), warmupSeconds, monotonicSeconds());
    if (!warm.length) return 'warming up';
    const ids = warm.map(({ id }) => id);
    const readings = await this.calls.within(CALL_SECONDS, (signal) => this.provider.measure(ids, signal));
    const now = { seconds: monotonicSeconds(), timestamp: Date.now() };
    return meanCpu(warm, readings, warmupSeconds, now) ?? 'no new reading';
  }

  close(): void {
    clearTimeout(this.timer);
    this.checks.close();
    this.calls.close();
  }

  private async round(): Promise<void> {
    this.running = true;
    this.woken = false;
    try {
      await this.list();
      if (await this.act()) await this.list();
      this.outage = undefined;
    } catch (error) {
      const reason = reasonOf(error);
      if (reason !== this.outage?.reason) this.supervisor.events.push({ event: 'failed', reason });
      this.outage = { reason, failures: (this.outage?.failures ?? 0) + 1 };
    }
    this.running = false;
    this.changed();
    this.wake(this.secondsToNextRound());
  }

  private secondsToNextRound(): number {
    const { pollSeconds } = this.provider.traits;
    const retry = { first: pollSeconds / 2, longest: Math.max(pollSeconds, MAX_RETRY_SECONDS) };
    if (this.outage) return backoffSeconds(this.outage.failures, retry);
    if (this.woken) return 0;

    const { roster, target } = this.supervisor;
    const members = roster.all();
    if (members.length === target.wanted && members.every(isReady)) return pollSeconds;
    return pollSeconds / FASTER_POLLING[this.routers.waiting ? 'awaited' : 'changing'];
  }

  private list(): Promise<void> {
    const { supervisor, provider } = this;
    return this.inTurn(async () => {
      const draining = supervisor.roster.all().filter((member) => !isStaying(member));
      const askedAt = monotonicSeconds();
      const listing = await this.calls.within(CALL_SECONDS, (signal) =>
        provider.list(signal, supervisor.options.shadow),
      );
      if (listing.location) this.listener.located(listing.location);
      if (listing.notice && listing.notice !== this.notice)
        supervisor.events.push({ event: 'warning', reason: listing.notice });
      this.notice = listing.notice;

      // An instance that was removed during the call may still be in the listing.
      const removed = new Set(draining.filter(({ id }) => !supervisor.roster.get(id)).map(({ id }) => id));
      const instances = listing.instances.filter(({ id }) => !removed.has(id));
      supervisor.routed = this.routers.present;
      supervisor.listed({ ...listing, instances }, monotonicSeconds(), askedAt);
      this.checks.update();
    });
  }

  /** Returns whether it has asked for more instances. */
  private async act(): Promise<boolean> {
    this.countOutcomes();
    await this.findIdleWorkers();
    const { retire, create } = this.supervisor.plan(monotonicSeconds(), (member) => this.jobs.defersRemoval(member));
    this.changed();
    const leaving = retire.map(({ id }) => this.supervisor.roster.get(id)!);
    for await (const member of inSlices(leaving)) void this.retire(member);
    for (const creation of create) await this.inTurn(() => this.create(creation));
    return create.length > 0;
  }

  /** Tells a rollout how each instance has answered the proxy since the last round. */
  private countOutcomes(): void {
    const { roster, rollout } = this.supervisor;
    if (!rollout.fallback) return;
    for (const member of roster.all()) {
      const totals = this.routers.outcomes(member.id);
      const before = this.countedOutcomes.get(member) ?? totals;
      const [served, failed] = [totals.served - before.served, totals.failed - before.failed];
      this.countedOutcomes.set(member, totals);
      if (served >= 0 && failed >= 0) rollout.count(member, 'traffic', { served, failed });
    }
  }

  /**
   * Finds out which workers have a job, before the fleet chooses which to remove. If the broker does not say, low CPU
   * is the best sign of an idle worker. A queue monitor reads no CPU, so it is read here twice: once to start a window,
   * and once to measure it.
   */
  private async findIdleWorkers(): Promise<void> {
    const { roster, target, options } = this.supervisor;
    const workers = roster.all().filter((member) => isReady(member) && !member.url);
    const hasSurplus = workers.length > target.wanted && !options.shadow && !target.stopping;
    await this.jobs.review(hasSurplus);

    const hasChoice = hasSurplus && target.wanted > 0 && this.provider.traits.healedBy === 'fleet';
    if (!hasChoice || workers.some(({ replaceReason, outdated }) => replaceReason || outdated)) return;
    const measure = (): Promise<unknown> => this.readCpu().catch(() => {});
    await measure().then(measure);
  }

  private async create(creation: Creation): Promise<void> {
    const { supervisor, provider } = this;
    const askedAt = monotonicSeconds();
    const error = await this.calls
      .within(supervisor.options.bootTimeout, (signal) =>
        this.change(() => provider.create(creation.count, creation.version, signal)),
      )
      .then(() => undefined, reasonOf);
    supervisor.created(creation, askedAt, monotonicSeconds(), error);
  }

  /** Waits for the instance's requests in flight, and then removes it. It already gets no new requests. */
  private async retire(member: Member): Promise<void> {
    const { supervisor, calls } = this;
    const { id, fault, booted } = member;
    const isUnhealthy = fault && (!booted || fault.kind !== 'status');
    const seconds = Math.min(this.options.drainSeconds, isUnhealthy ? UNHEALTHY_DRAIN_SECONDS : Infinity);
    const deadline = monotonicSeconds() + seconds;
    this.retiring++;
    await calls.within(seconds, () => this.routers.drained(id)).catch(() => {});

    const graceSeconds = Math.max(Math.min(1, seconds), deadline - monotonicSeconds());
    await this.inTurn(async () => {
      if (supervisor.roster.get(id) !== member) return;
      const mayHaveJob = booted && !fault && !member.url && !supervisor.target.stopping && this.jobs.canDelayForce;
      await (mayHaveJob ? this.removeAfterJob(member, graceSeconds) : this.remove(id, graceSeconds)).then(
        () => supervisor.removed(id),
        (error) => supervisor.notRemoved(id, reasonOf(error), monotonicSeconds()),
      );
    });
    this.changedSoon();
    if (--this.retiring === 0) this.wake();
  }

  private remove(id: string, graceSeconds: number): Promise<void> {
    return this.calls.within(graceSeconds + CALL_SECONDS, (signal) =>
      this.change(() => this.provider.remove(id, graceSeconds, signal)),
    );
  }

  /** Sends SIGTERM at once. The worker is killed only when its grace period is over and it is known to have no job. */
  private async removeAfterJob(member: Member, graceSeconds: number): Promise<void> {
    const ended = new AbortController();
    this.jobs
      .untilIdle(member, graceSeconds, ended.signal)
      .then(() => this.remove(member.id, 0))
      // The first call reports a removal that fails.
      .catch(() => {});
    await this.remove(member.id, Math.max(graceSeconds, MAX_JOB_SECONDS)).finally(() => ended.abort());
  }

  private change(action: () => Promise<void>): Promise<void> {
    return this.options.mayAct() ? action() : Promise.reject(new Error('the lock was lost'));
  }

  /**
   * If the provider keeps a count, calls run one at a time, so that the fleet can tell its own changes from other
   * people's.
   */
  private inTurn(action: () => Promise<void>): Promise<void> {
    return this.provider.traits.keepsCount ? this.turns.run(action) : action();
  }

  /** Instances often change by the hundred, and the listener looks at all of them each time. */
  private changedSoon(): void {
    this.pendingChange ??= setImmediate(() => this.changed());
  }

  private changed(): void {
    clearImmediate(this.pendingChange);
    this.pendingChange = undefined;
    if (this.calls.closed) return;
    this.listener.changed();
    if (this.synced || !this.supervisor.synced) return;
    this.synced = true;
    this.listener.synced();
  }
}
