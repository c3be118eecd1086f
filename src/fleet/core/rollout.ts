/**
 * Compares a new version with the proven version. `reconcile` replaces the instances. Errors alone do not reject a
 * version, because a database that is down causes errors too. A version is rejected when the proven version does better
 * at the same time. So while a version is suspect, the fleet runs one instance of the proven version as a baseline.
 */
import { hasLiveServer } from '../../health/fault';
import { Comparison, type AnswerSource } from './comparison';
import type { Answers } from './error-rates';
import { isSharedFailure } from './health';
import { isReady, isStaying, versionOf, type Member } from './member';
import type { Fallback } from './reconcile';
import { Versions, type VersionRecord } from './versions';

/**
 * A version that looks worse for this long, with too little traffic to be sure, is rejected. Any other suspicion ends
 * then.
 */
const MAX_SUSPECT_SECONDS = 120;
/** If a baseline has decided nothing, the next baseline waits this long, so that a long outage starts few of them. */
const BASELINE_PAUSE_SECONDS = 600;
/** Two steady health checks. The instances of both versions have noticed by then that a shared outage is over. */
const SETTLING_SECONDS = 6;
/** Failures that are further apart than this, with an instance ready in between, are taken to have separate causes. */
const RELATED_FAILURE_SECONDS = 600;

export class Rollout {
  private readonly versions: Versions;
  private readonly comparison = new Comparison();
  private suspectSince: number | undefined;
  private baselineReadySince: number | undefined;
  private nextBaselineAt = -Infinity;
  private firstFailureAt = Infinity;
  private lastFailure: { at: number; isRepeated: boolean } | undefined;
  /** An instance has failed while a baseline was running. That counts if the baseline is still healthy a moment later. */
  private failureBesideBaseline: { at: number; reason: string } | undefined;
  private reviewedAt: number | undefined;
  /** A trial counts only the time up to the last listing, because an instance may have exited since then. */
  private observedAt = -Infinity;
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
    return version && stage && { version, stage, needsBaseline: this.suspectSince !== undefined };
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

  /** The provider has given a listing, which was requested at `askedAt`. `version` is that of the current settings. */
  listed(version: string | undefined, askedAt: number): void {
    this.observedAt = askedAt;
    this.versions.setCurrent(version);
  }

  /** The instance runs a new version, and the fleet can still go back to the proven version. */
  isCandidate({ own, outdated }: Member): boolean {
    const { stage } = this.versions;
    return own && !outdated && (stage === 'trial' || stage === 'serving');
  }

  isOfFallback({ version }: Member): boolean {
    return version !== undefined && version === this.versions.fallback?.id;
  }

  /** Whether the fleet sends `GET /` to this instance, to compare the versions. */
  isCompared(member: Member): boolean {
    const isComparing = this.versions.stage === 'trial' || this.suspectSince !== undefined;
    return isComparing && (this.isOfFallback(member) || (this.isCandidate(member) && !member.proven));
  }

  /** Adds the answers that an instance has given since the last call. */
  count(member: Member, source: AnswerSource, answers: Answers): void {
    if (this.isOfFallback(member)) return this.comparison.add(source, 'previous', answers);
    if (!this.isCandidate(member)) return;
    this.comparison.add(source, 'next', answers);
    if (source === 'probes')
      member.keptFromTraffic = this.versions.stage === 'trial' && this.comparison.failsEveryProbe;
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
    this.evaluate(own, inDemand, now);

    for (const member of members.filter(isReady)) {
      const isSuspect = this.suspectSince !== undefined && this.isCandidate(member);
      const observedSeconds = Math.max(0, this.observedAt - member.since);
      const hasLasted = !member.fault && !member.rejectReason && observedSeconds >= this.options.trialSeconds;
      // After the trial, a suspicion applies to every instance. That also keeps the baseline from being replaced.
      if (isSuspect && versions.stage === 'serving') member.proven = false;
      member.proven ||= hasLasted && !isSuspect;
      member.keptFromTraffic &&= !member.proven;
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

  /**
   * The first version counts as proven if it is ready when it is replaced, even before its trial ends. Otherwise there
   * would be no version to go back to.
   */
  adoptIfFirst(member: Member): void {
    const version = versionOf(member);
    if (version && member.own && isReady(member) && !this.versions.anyProven) this.versions.prove(version);
  }

  /**
   * During the trial, one failure rejects a version. After the trial it takes two: an instance fails, and then an
   * instance that was started later fails too. For an established version, those two failures only make it suspect, and
   * it is rejected if it fails again while a baseline works.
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
    if (isRepeated && now - (this.baselineReadySince ?? now) >= SETTLING_SECONDS)
      this.failureBesideBaseline ??= { at: now, reason };
  }

  stop(reason: string, now: number): void {
    this.versions.reject(reason);
    this.changes.push(`the new version has failed, so the fleet runs the old version: ${reason}`);
    this.stoppedAt = now;
    this.suspectSince = undefined;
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
    this.nextBaselineAt = -Infinity;
  }

  private forgetFailures(): void {
    this.firstFailureAt = Infinity;
    this.lastFailure = this.failureBesideBaseline = undefined;
  }

  private evaluate(own: Member[], inDemand: boolean, now: number): void {
    const candidates = own.filter((member) => this.isCandidate(member));
    const hasBaseline = own.some(
      (member) => this.isOfFallback(member) && isReady(member) && !member.fault && !member.toleratedFault,
    );
    // Only answers from the same time can be compared.
    if (hasBaseline && this.baselineReadySince === undefined) this.comparison.clear();
    this.baselineReadySince = hasBaseline ? (this.baselineReadySince ?? now) : undefined;
    const comparedSeconds = now - (this.baselineReadySince ?? now);
    if (!hasBaseline) this.failureBesideBaseline = undefined;
    const failure = this.failureBesideBaseline;
    if (failure && now - failure.at >= SETTLING_SECONDS) return this.stop(failure.reason, now);

    const isDown = this.isDown(candidates, inDemand && !own.some(isReady), now);
    const isSettling = this.suspectSince !== undefined && hasBaseline && comparedSeconds < SETTLING_SECONDS;
    const isSuspect =
      (inDemand && this.keepsFailing(candidates, now)) ||
      (candidates.length > 0 && (isSettling || this.looksBad(isDown, now)));
    this.suspectSince = isSuspect ? (this.suspectSince ?? now) : undefined;
    const suspectSeconds = now - Math.max(this.suspectSince ?? now, this.baselineReadySince ?? -Infinity);
    const isOverdue = suspectSeconds > MAX_SUSPECT_SECONDS;

    const reason =
      this.excessErrors('worse') ??
      (isOverdue ? this.excessErrors('doubtful') : undefined) ??
      (isDown && comparedSeconds >= SETTLING_SECONDS ? this.lastingFault(candidates) : undefined);
    if (reason && candidates.length) this.rejectOrReplace(candidates, reason, now);
    else if (isOverdue) {
      this.suspectSince = undefined;
      this.nextBaselineAt = now + BASELINE_PAUSE_SECONDS;
    }
    if (this.versions.stage === 'serving' && !isSuspect) this.comparison.forgetGoodBatch();
  }

  /**
   * The baseline is a fresh instance, so an established version is rejected only if its own fresh instances do worse
   * too.
   */
  private rejectOrReplace(candidates: Member[], reason: string, now: number): void {
    for (const member of candidates) if (!member.proven) member.rejectReason = reason;
    const anyFresh = candidates.some(({ bornAt }) => bornAt >= this.firstFailureAt);
    if (anyFresh || !this.versions.isEstablished) return this.stop(reason, now);
    this.comparison.clear();
    this.changes.push(`the instances have failed, and are replaced: ${reason}`);
  }

  private keepsFailing(candidates: Member[], now: number): boolean {
    const { lastFailure } = this;
    return !!lastFailure?.isRepeated && (now - lastFailure.at < MAX_SUSPECT_SECONDS || !candidates.some(isReady));
  }

  private looksBad(isDown: boolean, now: number): boolean {
    const { comparison } = this;
    const isOnTrial = this.versions.stage === 'trial';
    if (isOnTrial && this.excessErrors('doubtful')) return true;
    if (now < this.nextBaselineAt) return false;
    if (isOnTrial) return isDown || comparison.hasUncomparedErrors;
    return isDown || (comparison.failsMostRequests ?? this.suspectSince !== undefined);
  }

  /** After the trial, only a version that fails most requests is rejected: going back is a risk too. */
  private excessErrors(confidence: 'worse' | 'doubtful'): string | undefined {
    if (this.versions.stage === 'trial') return this.comparison.excessErrors(confidence, false);
    return this.suspectSince === undefined ? undefined : this.comparison.excessErrors(confidence, true);
  }

  /** No instance of the new version is ready, and the cause is not a normal boot or the failure of a single instance. */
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
