/**
 * Judges a new version against the proven one. `reconcile` does the replacing. Errors alone reject no version, since a
 * database that is down causes them too. A version is rejected when the proven one does better at the same time, so in
 * doubt the fleet runs one instance of the proven version as a control.
 */
import { hasLiveServer } from '../../health/fault';
import { Comparison, type AnswerSource } from './comparison';
import type { Answers } from './error-rates';
import { isSharedFailure } from './health';
import { isReady, isStaying, versionOf, type Member } from './member';
import type { Fallback } from './reconcile';
import { Versions, type VersionRecord } from './versions';

/** A version that looks worse for this long, on too little traffic to be sure, is rejected. Any other doubt ends then. */
const MAX_DOUBT_SECONDS = 120;
/** After a doubt that a control has not settled, the next control waits this long, so an outage starts few of them. */
const CONTROL_PAUSE_SECONDS = 600;
/** Two steady health checks. The instances of both versions have noticed by then that a shared outage is over. */
const SETTLING_SECONDS = 6;
/** Failures that are further apart than this, with an instance ready in between, are taken to have separate causes. */
const RELATED_FAILURE_SECONDS = 600;

export class Rollout {
  private readonly versions: Versions;
  private readonly comparison = new Comparison();
  private doubtfulSince: number | undefined;
  private controlReadySince: number | undefined;
  private nextControlAt = -Infinity;
  private firstFailureAt = Infinity;
  private lastFailure: { at: number; isRepeated: boolean } | undefined;
  /** An instance has failed beside a control. That counts if the control is still well a moment later. */
  private failureBesideControl: { at: number; reason: string } | undefined;
  private reviewedAt: number | undefined;
  private stoppedAt = -Infinity;
  private readonly changes: string[] = [];

  constructor(
    private readonly options: { trialSeconds: number; healthTimeout: number },
    record: VersionRecord | undefined,
  ) {
    this.versions = new Versions(record);
  }

  get fallback(): Fallback | undefined {
    const { fallback: version, stage } = this.versions;
    return version && stage && { version, stage, needsControl: this.doubtfulSince !== undefined };
  }

  /** Why the rollout has stopped, if it has. */
  get rejection(): string | undefined {
    return this.versions.rejection;
  }

  record(): VersionRecord {
    return this.versions.record();
  }

  /** What has happened to the versions since the last call, in words. */
  takeChanges(): string[] {
    return this.changes.splice(0);
  }

  setCurrent(version: string | undefined): void {
    this.versions.setCurrent(version);
  }

  /** It is of a new version, from which the fleet can still go back. */
  isCandidate({ own, outdated }: Member): boolean {
    const { stage } = this.versions;
    return own && !outdated && (stage === 'trial' || stage === 'serving');
  }

  isOfFallback({ version }: Member): boolean {
    return version !== undefined && version === this.versions.fallback?.id;
  }

  /** Whether the fleet is to ask it for `/`, to compare the versions. */
  isCompared(member: Member): boolean {
    const isComparing = this.versions.stage === 'trial' || this.doubtfulSince !== undefined;
    return isComparing && (this.isOfFallback(member) || (this.isCandidate(member) && !member.proven));
  }

  /** Adds an instance's answers since its last. */
  count(member: Member, source: AnswerSource, answers: Answers): void {
    if (this.isOfFallback(member)) return this.comparison.add(source, 'previous', answers);
    if (!this.isCandidate(member)) return;
    this.comparison.add(source, 'next', answers);
    if (source === 'probes') member.withheld = this.versions.stage === 'trial' && this.comparison.failsEveryProbe;
  }

  /** Rejects a version that does worse, and marks what has passed its trial. `inDemand`: the fleet is not asleep. */
  review(members: Member[], inDemand: boolean, now: number): void {
    const { versions } = this;
    const own = members.filter((member) => member.own && isStaying(member));
    const [oldest] = own
      .filter(isReady)
      .sort((a, b) => a.bornAt - b.bornAt || Number(!a.outdated) - Number(!b.outdated));
    if (oldest?.outdated) this.adoptIfFirst(oldest);
    const isServing = own.some((member) => isReady(member) && !member.outdated);
    if (isServing && now - (this.lastFailure?.at ?? now) > RELATED_FAILURE_SECONDS) this.forgetFailures();
    this.judge(own, inDemand, now);

    for (const member of members.filter(isReady)) {
      const isInDoubt = this.doubtfulSince !== undefined && this.isCandidate(member);
      const hasLasted = !member.fault && !member.rejectReason && now - member.since >= this.options.trialSeconds;
      // After the trial a doubt concerns every instance. That also keeps the control from being replaced.
      if (isInDoubt && versions.stage === 'serving') member.proven = false;
      member.proven ||= hasLasted && !isInDoubt;
      member.withheld &&= !member.proven;
    }

    const serving = own.find((member) => isReady(member) && member.proven && !member.outdated);
    const version = serving && versionOf(serving);
    if (version && versions.stage !== 'stopped' && !own.some(({ outdated }) => outdated)) {
      if (versions.stage === 'trial') {
        this.comparison.clear();
        this.changes.push('an edit has made a new version, which has passed its trial and replaced the old one');
      }
      versions.prove(version);
      versions.serve(now - (this.reviewedAt ?? now));
    }
    this.reviewedAt = now;
  }

  /** A first version that is ready, and gives way before its trial is over, is still better than no fallback. */
  adoptIfFirst(member: Member): void {
    const version = versionOf(member);
    if (version && member.own && isReady(member) && !this.versions.anyProven) this.versions.prove(version);
  }

  /**
   * On trial, one failure rejects a version. After that it takes two: of an instance, and of one started after that. For an
   * established version, those two only raise a doubt, and it is rejected if it fails again beside a control.
   */
  failed(member: Member, reason: string, now: number): void {
    if (!this.isCandidate(member)) return;
    const { stage, isEstablished } = this.versions;
    const isRepeated = member.bornAt >= this.firstFailureAt;
    if (stage === 'trial' || (isRepeated && !isEstablished)) return this.stop(reason, now);

    // An instance that hangs has failed well before it is given up, and a policy may have added others in between.
    const failedAt = member.booted ? (member.fault?.firstAt ?? now) : now;
    this.firstFailureAt = Math.min(this.firstFailureAt, failedAt);
    this.lastFailure = { at: now, isRepeated };
    if (isRepeated && now - (this.controlReadySince ?? now) >= SETTLING_SECONDS)
      this.failureBesideControl ??= { at: now, reason };
  }

  stop(reason: string, now: number): void {
    this.versions.reject(reason);
    this.changes.push(`the new version has failed, so the fleet keeps to the old one: ${reason}`);
    this.stoppedAt = now;
    this.doubtfulSince = undefined;
    this.forgetFailures();
  }

  /** The fallback has failed to start at this time. A failure from before the rollout stopped was not the fallback's. */
  retryIfStoppedBefore(failedAt: number): void {
    if (this.stoppedAt < failedAt) this.retry();
  }

  retry(): void {
    if (!this.rejection) return;
    this.versions.retry();
    this.comparison.clear();
    this.nextControlAt = -Infinity;
  }

  private forgetFailures(): void {
    this.firstFailureAt = Infinity;
    this.lastFailure = this.failureBesideControl = undefined;
  }

  private judge(own: Member[], inDemand: boolean, now: number): void {
    const candidates = own.filter((member) => this.isCandidate(member));
    const hasControl = own.some(
      (member) => this.isOfFallback(member) && isReady(member) && !member.fault && !member.excusedFault,
    );
    // Only answers from the same time can be compared.
    if (hasControl && this.controlReadySince === undefined) this.comparison.clear();
    this.controlReadySince = hasControl ? (this.controlReadySince ?? now) : undefined;
    const comparedSeconds = now - (this.controlReadySince ?? now);
    if (!hasControl) this.failureBesideControl = undefined;
    const failure = this.failureBesideControl;
    if (failure && now - failure.at >= SETTLING_SECONDS) return this.stop(failure.reason, now);

    const isDown = this.isDown(candidates, inDemand && !own.some(isReady), now);
    const isSettling = this.doubtfulSince !== undefined && hasControl && comparedSeconds < SETTLING_SECONDS;
    const isInDoubt =
      (inDemand && this.keepsFailing(candidates, now)) ||
      (candidates.length > 0 && (isSettling || this.looksBad(isDown, now)));
    this.doubtfulSince = isInDoubt ? (this.doubtfulSince ?? now) : undefined;
    const doubtSeconds = now - Math.max(this.doubtfulSince ?? now, this.controlReadySince ?? -Infinity);
    const isOverdue = doubtSeconds > MAX_DOUBT_SECONDS;

    const reason =
      this.excessErrors('worse') ??
      (isOverdue ? this.excessErrors('doubtful') : undefined) ??
      (isDown && comparedSeconds >= SETTLING_SECONDS ? this.lastingFault(candidates) : undefined);
    if (reason && candidates.length) this.blame(candidates, reason, now);
    else if (isOverdue) {
      this.doubtfulSince = undefined;
      this.nextControlAt = now + CONTROL_PAUSE_SECONDS;
    }
    if (this.versions.stage === 'serving' && !isInDoubt) this.comparison.forgetGoodBatch();
  }

  /** The control is a fresh instance, so an established version is rejected only if its fresh instances do worse too. */
  private blame(candidates: Member[], reason: string, now: number): void {
    for (const member of candidates) if (!member.proven) member.rejectReason = reason;
    const anyFresh = candidates.some(({ bornAt }) => bornAt >= this.firstFailureAt);
    if (anyFresh || !this.versions.isEstablished) return this.stop(reason, now);
    this.comparison.clear();
    this.changes.push(`the instances have failed, and are replaced: ${reason}`);
  }

  private keepsFailing(candidates: Member[], now: number): boolean {
    const { lastFailure } = this;
    return !!lastFailure?.isRepeated && (now - lastFailure.at < MAX_DOUBT_SECONDS || !candidates.some(isReady));
  }

  private looksBad(isDown: boolean, now: number): boolean {
    const { comparison } = this;
    const isOnTrial = this.versions.stage === 'trial';
    if (isOnTrial && this.excessErrors('doubtful')) return true;
    if (now < this.nextControlAt) return false;
    if (isOnTrial) return isDown || comparison.hasUncomparedErrors;
    return isDown || (comparison.failsMostRequests ?? this.doubtfulSince !== undefined);
  }

  /** After the trial, only a version that fails most requests is rejected: going back is a risk too. */
  private excessErrors(confidence: 'worse' | 'doubtful'): string | undefined {
    if (this.versions.stage === 'trial') return this.comparison.excessErrors(confidence, false);
    return this.doubtfulSince === undefined ? undefined : this.comparison.excessErrors(confidence, true);
  }

  /** No instance of the new version is ready, and that is neither an ordinary boot nor one instance's own trouble. */
  private isDown(candidates: Member[], isAwaited: boolean, now: number): boolean {
    if (candidates.some(isReady)) return false;
    const isUrgent = isAwaited && this.versions.stage === 'trial';
    const isFailing = ({ fault, bornAt }: Member): boolean =>
      !!fault && now - bornAt > SETTLING_SECONDS && (isUrgent || hasLiveServer(fault));
    return isSharedFailure(candidates) || candidates.some(isFailing);
  }

  /** A service may answer 404, 502 or 503 for as long as it boots, but a lasting 500 is an error. */
  private lastingFault(candidates: Member[]): string | undefined {
    const isLasting = ({ booted, fault }: Member): boolean =>
      booted || (fault?.status === 500 && fault.lastAt - fault.firstAt >= this.options.healthTimeout);
    return candidates.find(isLasting)?.fault?.reason;
  }
}
