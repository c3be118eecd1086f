/** A fleet's state and decisions, with no I/O and no clock. The control loop reports what happens, and asks what to do. */
import type { Fault } from '../../health/fault';
import type { InstanceState } from '../../messages';
import type { Limits } from '../limits';
import type { Listing, ProviderTraits } from '../providers/types';
import type { Adjustment, Cause, FleetEvent } from '../types';
import { adjustmentAtStart } from './adjustments';
import { FailureStreak } from './failure-streak';
import { isSharedFailure, recordCheck, secondsUnhealthy } from './health';
import { isReady, isStaying, isYoung, STABLE_SECONDS, type CheckFailure, type Member } from './member';
import { isSuperseded, reconcile, type Actions, type Creation, type Retirement } from './reconcile';
import { Rollout } from './rollout';
import { Roster, type KnownIds } from './roster';
import { DesiredCount, type LastTarget } from './desired-count';
import { withStartAdvice } from './start-advice';
import type { VersionRecord } from './versions';

export interface SupervisorOptions {
  traits: ProviderTraits;
  limits: Limits;
  max: number;
  bootTimeout: number;
  healthTimeout: number;
  trialSeconds: number;
  /** It only watches. */
  shadow: boolean;
}

/** The state that a supervisor passes to its successor after a redeploy or a restart. */
export interface Checkpoint extends KnownIds {
  target?: LastTarget;
  versions?: VersionRecord;
}

/** `bootSeconds` comes with the `ready` of an instance whose whole boot was seen. */
export type SupervisorEvent = Omit<FleetEvent, 'timestamp'> & { bootSeconds?: number };

/**
 * After a shared failure of this many seconds, one spare instance is started. If the spare works, the cause was in the
 * instances.
 */
const SHARED_FAILURE_HOLD_SECONDS = 300;
/** After this many failed starts in a row, the proven version is no better than the rejected one, which is tried again. */
const MAX_FALLBACK_FAILURES = 3;

const SPARE_WORKS = 'it fails, and a new instance works';
const NOT_RUNNING: Fault = { kind: 'down', reason: 'its provider does not report it as running' };

export class Supervisor {
  readonly roster: Roster;
  readonly target: DesiredCount;
  readonly rollout: Rollout;
  readonly failedStarts = new FailureStreak();
  readonly failedRemovals = new FailureStreak();
  /** The live fleet takes the events out of this list. */
  readonly events: SupervisorEvent[] = [];
  readonly adjustments: Adjustment[] = [];
  conflict: string | undefined;
  /** A proxy routes to the instances, so it matters whether Node-RED can reach them. */
  routed = false;
  private readonly retirements = new Map<string, Retirement & { from: InstanceState }>();
  private sharedFailureAt = -Infinity;

  constructor(
    readonly options: SupervisorOptions,
    private readonly last: Checkpoint,
  ) {
    this.roster = new Roster(options.traits, last);
    this.target = new DesiredCount(options.limits, options.max);
    this.rollout = new Rollout(options, last.versions);
  }

  /** The supervisor knows which instances run, and which of them are ready. */
  get synced(): boolean {
    return this.roster.listed && this.roster.all().every(({ origin, wasChecked }) => wasChecked || origin !== 'found');
  }

  checkpoint(): Checkpoint {
    if (!this.roster.listed || this.options.shadow) return this.last;
    const { wanted, paused } = this.target;
    const staying = this.roster.all().filter(isStaying);
    const idsOf = (is: 'own' | 'booted'): string[] => staying.filter((member) => member[is]).map(({ id }) => id);
    const target = { wanted, paused, count: staying.length, max: this.options.max };
    return { target, own: idsOf('own'), booted: idsOf('booted'), versions: this.rollout.record() };
  }

  /** Whether its readiness is learned from a probe, rather than from the listing. */
  needsProbe({ state, running, url, selfChecked }: Member): boolean {
    const isProbedByFleet = this.options.traits.healedBy !== 'provider' || this.routed;
    return state !== 'draining' && running && !!url && !selfChecked && isProbedByFleet;
  }

  /**
   * A decision for fewer instances is ignored while most are failing or none is ready, because a low load then means
   * nothing.
   */
  resize(count: number, cause: Cause): void {
    const staying = this.roster.all().filter(isStaying);
    const lacksReadings =
      !staying.some(isReady) && staying.some(({ own, booted, origin }) => booted || !own || origin === 'found');
    if (cause.by === 'decision' && count < this.target.wanted && (lacksReadings || isSharedFailure(staying))) return;
    this.target.resize(count, cause);
  }

  /** Also gives a rejected version another trial. */
  start(): void {
    this.target.start();
    this.rollout.retry();
  }

  replace(id: string): void {
    const member = this.roster.get(id);
    if (member?.protected) throw new Error(`Turn off the scale-in protection of ${id} to replace it`);
    if (member) member.replaceReason = 'a message asked to replace it';
  }

  listed({ instances, conflict, version }: Listing, now: number, askedAt = now): void {
    const { roster, target } = this;
    const { healedBy, keepsCount } = this.options.traits;
    const isFirst = !roster.listed;
    const { admitted, lost, resizedBy } = roster.update(instances, now);
    this.conflict = this.options.shadow ? undefined : conflict;
    this.rollout.listed(version, askedAt);

    for (const { member, reason } of admitted) {
      member.booted ||= this.isOldAndUnknown(member, now);
      if (member.origin !== 'found' || !member.running) this.events.push({ event: 'booting', id: member.id, reason });
    }
    const isExpected = this.options.shadow || healedBy === 'provider' || (keepsCount && resizedBy < 0);
    for (const member of lost) this.lose(member, isExpected, now);

    const staying = roster.all().filter(isStaying);
    for (const member of staying) {
      if (!this.needsProbe(member)) this.checked(member, member.running ? undefined : NOT_RUNNING, now);
    }

    const leaveEmpty = healedBy === 'provider' ? 'always' : keepsCount ? 'if emptied' : 'never';
    const current = staying.filter((member) => !isSuperseded(member, this.rollout));
    const { wanted: from } = target;
    if (isFirst) target.adopt(staying.length, this.last.target, leaveEmpty);
    else if (resizedBy) target.follow(resizedBy > 0 && !keepsCount ? current.length : staying.length, resizedBy > 0);
    else target.lowerCountAboveMax(staying.length);

    const { wanted: to, reason } = target;
    if (isFirst && !target.wasCommanded) this.adjust(adjustmentAtStart(staying.length, to, reason, this.last.target));
    if (!isFirst && from !== to) this.adjust({ from, to, reason: 'the count was changed outside this fleet' });
  }

  /** A health check has ended, with the fault that it has `found` if any. */
  checked(member: Member, found: CheckFailure | undefined, now: number): void {
    if (this.roster.get(member.id) !== member || !isStaying(member)) return;
    const foundReady = member.origin === 'found' && !member.wasChecked;
    const state = recordCheck(member, found, now);
    if (state === member.state) return;

    const { fault } = member;
    if (!fault && member.replaceReason === SPARE_WORKS) member.replaceReason = undefined;
    const bootSeconds = !member.booted && member.origin === 'requested' ? now - member.bornAt : undefined;
    Object.assign(member, { state, since: now, booted: true, foundReady, proven: false, reading: undefined });
    this.events.push({ event: state, id: member.id, reason: fault?.reason, bootSeconds });
    const hasProvenPeer = (): boolean =>
      this.roster.all().some((other) => isReady(other) && this.rollout.isOfFallback(other));
    if (fault && this.rollout.fallback?.stage === 'trial' && this.rollout.isCandidate(member) && hasProvenPeer()) {
      member.rejectReason = fault.reason;
      this.rollout.stop(fault.reason, now);
    }
  }

  /** What to do now. The instances to retire are marked as draining, unless their removal `isDeferred`. */
  plan(now: number, isDeferred: (member: Member) => boolean = () => false): Actions {
    if (this.options.shadow || this.conflict || !this.synced) return { retire: [], create: [] };
    const members = this.roster.all();
    this.review(members, now);

    const { fallback } = this.rollout;
    // A fleet that sleeps runs one instance for the trial, so that no user's request has to find out.
    const isTrialRun = fallback?.stage === 'trial' && this.target.wanted === 0 && this.target.mayWake;
    const { wanted, reason } = isTrialRun ? { wanted: 1, reason: 'a new version is on trial' } : this.target;
    const { max, bootTimeout, healthTimeout, traits } = this.options;
    const observed = { now, members, wanted, reason, max, bootTimeout, healthTimeout, fallback };
    const actions = reconcile({
      ...observed,
      sharedFailureAt: this.sharedFailureAt,
      remote: traits.healedBy !== 'fleet',
    });

    const due = actions.retire.filter(({ id, failed }) => failed || !isDeferred(this.roster.get(id)!));
    const retire = this.failedRemovals.allowsRetry(now) ? due : [];
    for (const retirement of retire) this.retire(retirement, now);
    if (!retire.some(({ failed }) => failed)) {
      return { retire, create: this.failedStarts.allowsRetry(now) ? actions.create : [] };
    }
    // A failure can have stopped the rollout, which changes what is to be created.
    const next = this.plan(now, isDeferred);
    return { retire: [...retire, ...next.retire], create: next.create };
  }

  /** A call to create instances has ended. It began at the time `at`, and `cause` is its error if it failed. */
  created({ count, version, reason }: Creation, at: number, now: number, cause?: string): void {
    this.roster.expect(count, { at, reason, certain: cause === undefined });
    if (cause === undefined) return;
    const error = withStartAdvice(cause);
    if (error !== this.failedStarts.reason) this.events.push({ event: 'failed', reason: error });
    if (version === undefined && this.rollout.fallback?.stage === 'trial') this.rollout.stop(error, now);
    else this.failedStarts.add(error, now);
  }

  removed(id: string): void {
    const retirement = this.retirements.get(id);
    this.retirements.delete(id);
    this.roster.delete(id);
    this.failedRemovals.clear();
    if (retirement)
      this.events.push({ event: retirement.failed ? 'failed' : 'removed', id, reason: retirement.reason });
  }

  /** An instance that could not be removed goes back into service until the next try. */
  notRemoved(id: string, error: string, now: number): void {
    const [member, retirement] = [this.roster.get(id), this.retirements.get(id)];
    this.retirements.delete(id);
    if (member && retirement) member.state = retirement.from;
    if (error !== this.failedRemovals.reason)
      this.events.push({ event: 'failed', id, reason: `not removed: ${error}` });
    this.failedRemovals.add(error, now);
  }

  /**
   * An old instance with no saved record is assumed to have booted. Otherwise one failed check would look like a boot
   * timeout.
   */
  private isOldAndUnknown({ id, own, origin, bornAt }: Member, now: number): boolean {
    return own && origin === 'found' && !this.last.own.includes(id) && now - bornAt > this.options.bootTimeout;
  }

  private adjust(adjustment: Adjustment | undefined): void {
    if (adjustment && !this.options.shadow) this.adjustments.push(adjustment);
  }

  /** Records a change of instances that leaves their number as it is. */
  private note(reason: string): void {
    this.adjust({ from: this.target.wanted, to: this.target.wanted, reason });
  }

  /** Brings up to date what depends on the passing of time. */
  private review(members: Member[], now: number): void {
    const { failedStarts } = this;
    if (!members.some(isReady) && failedStarts.count >= MAX_FALLBACK_FAILURES)
      this.rollout.retryIfStoppedBefore(failedStarts.lastAt);
    this.rollout.review(members, this.target.wanted > 0, now);
    for (const reason of this.rollout.takeChanges()) this.note(reason);

    const hasRecovered = (member: Member): boolean =>
      isReady(member) && member.bornAt > failedStarts.lastAt && now - member.since > STABLE_SECONDS;
    if (members.some(hasRecovered)) failedStarts.clear();

    // When instances fail together, or a single instance fails, only a spare can show whether the cause is in the
    // instances.
    const isShared = isSharedFailure(members);
    if (isShared) this.sharedFailureAt = now;
    else if (members.some(isReady)) return;
    const holdSeconds = isShared ? SHARED_FAILURE_HOLD_SECONDS : this.options.healthTimeout;
    const overdue = members.find((member) => member.own && secondsUnhealthy(member) > holdSeconds);
    const isTrying =
      this.rollout.fallback?.needsBaseline || members.some((member) => isStaying(member) && member.replaceReason);
    if (overdue && !overdue.protected && !isTrying) overdue.replaceReason = SPARE_WORKS;
  }

  private retire(retirement: Retirement, now: number): void {
    const { id, reason, failed } = retirement;
    const member = this.roster.get(id)!;
    this.retirements.set(id, { ...retirement, from: member.state });
    if (failed) this.countFailure(member, reason ?? '', now);
    else this.rollout.adoptIfFirst(member);
    if (!failed && member.replaceReason === SPARE_WORKS) this.note(`${id} is replaced: ${reason}`);
    member.state = 'draining';
    this.events.push({ event: 'draining', id, reason });
  }

  private lose(member: Member, isExpected: boolean, now: number): void {
    const { id, ended } = member;
    if (!isStaying(member)) return this.removed(id);
    if (isExpected)
      return void this.events.push({ event: 'removed', id, reason: ended ?? 'its provider has ended it' });
    const cause = ended ?? 'it is gone, though this fleet did not remove it';
    const reason = isYoung(member, now) ? withStartAdvice(cause) : cause;
    this.events.push({ event: 'failed', id, reason });
    this.countFailure(member, reason, now);
  }

  /** A new version's failure can stop its rollout. Any other failure soon after a start delays the next start. */
  private countFailure(member: Member, reason: string, now: number): void {
    const { rollout } = this;
    this.target.reason = `it replaces ${member.id}`;
    rollout.failed(member, reason, now);
    if (!member.rejectReason) this.note(`${member.id} has failed, and is replaced: ${reason}`);
    const isWantedVersion = !isSuperseded(member, rollout) || (rollout.isOfFallback(member) && !member.replaceReason);
    if (member.own && isYoung(member, now) && isWantedVersion) this.failedStarts.add(reason, now);
  }
}
