/**
 * Decides which instances to create and which to retire. A ready instance is retired only if enough others are ready,
 * or if it has failed its trial. An instance is retired as failed only if the fleet has started it.
 */
import { hasLiveServer } from '../../health/fault';
import { briefSeconds } from '../../values';
import type { Version } from '../providers/types';
import { secondsUnhealthy } from './health';
import { isReady, isStaying, type Member } from './member';
import type { Stage } from './versions';

/** The proven version, while the current one is new or has failed. */
export interface Fallback {
  version: Version;
  stage: Stage;
  /** The new version is suspect, so one instance of the proven version runs beside it as a baseline. */
  needsBaseline: boolean;
}

export interface Observed {
  now: number;
  members: Member[];
  wanted: number;
  /** The reason for the wanted count, or for a missing instance. */
  reason: string | undefined;
  max: number;
  bootTimeout: number;
  healthTimeout: number;
  /** The last time at which most instances were failing together. */
  sharedFailureAt: number;
  /** The instances run on other machines, so an instance that cannot be reached may still be healthy. */
  remote: boolean;
  fallback?: Fallback;
}

export interface Retirement {
  id: string;
  reason: string | undefined;
  failed: boolean;
}

export interface Creation {
  count: number;
  /** Absent for the version of the current settings. */
  version?: Version;
  reason: string | undefined;
}

export interface Actions {
  retire: Retirement[];
  create: Creation[];
}

export function reconcile(observed: Observed): Actions {
  const { members, wanted, reason, fallback } = observed;
  const staying = members.filter(isStaying);
  const workingVersions = new Set(staying.filter(isReady).map(({ version }) => version));
  const anyReady = workingVersions.size > 0;
  if (fallback?.stage === 'trial' || fallback?.needsBaseline) workingVersions.add(fallback.version.id);
  const retire: Retirement[] = [];
  const current: Member[] = [];
  const superseded: Member[] = [];

  for (const member of staying) {
    const failure = member.protected ? undefined : failureOf(member, observed, anyReady);
    if (failure) retire.push({ id: member.id, reason: failure, failed: true });
    else if (!isSuperseded(member, observed)) current.push(member);
    else if (canGoAtOnce(member, workingVersions)) retire.push(replaced(member));
    else superseded.push(member);
  }

  const surplus = firstToGo(current, current.length - wanted, leavingOrder(superseded.length > 0));
  const kept = current.filter((member) => !surplus.has(member));
  for (const { id } of surplus) retire.push({ id, reason, failed: false });

  const outgoing = replacedAmong(superseded, kept, observed);
  for (const member of outgoing) {
    retire.push(kept.some(({ proven }) => proven) ? replaced(member) : { id: member.id, reason, failed: false });
  }

  const create = creations(observed, kept, superseded.length - outgoing.size);
  // The baseline does not wait for other creations to end, because they never end if new instances crash at once.
  return { retire, create: retire.length ? create : [...create, ...baseline(observed, create)] };
}

/** The instance is to be replaced: by a new version, by the old version after a failed rollout, or by a fresh instance. */
export function isSuperseded(member: Member, { fallback }: Pick<Observed, 'fallback'>): boolean {
  if (member.replaceReason) return true;
  return member.own && (fallback?.stage === 'stopped' ? member.version !== fallback.version.id : !!member.outdated);
}

function failureOf(member: Member, observed: Observed, anyReady: boolean): string | undefined {
  const { now, bootTimeout, healthTimeout, sharedFailureAt, remote } = observed;
  const { own, booted, bornAt, fault, rejectReason } = member;
  if (!own) return undefined;
  if (rejectReason) return rejectReason;
  // If no instance can be reached, the fault may be in the network.
  if (!fault || (remote && !anyReady && fault.kind === 'unreachable')) return undefined;
  if (!booted && now - bornAt > bootTimeout)
    return `it was not ready after ${briefSeconds(bootTimeout)}: ${fault.reason}`;
  if (secondsUnhealthy(member, sharedFailureAt) < healthTimeout) return undefined;
  // The last instance whose server runs is kept until another instance is ready.
  if (hasLiveServer(fault) && !anyReady) return undefined;
  return `it was unhealthy for ${briefSeconds(healthTimeout)}: ${fault.reason}`;
}

/** A superseded instance need not wait for its replacement if neither it nor its version has ever been seen to work. */
function canGoAtOnce(member: Member, workingVersions: Set<string | undefined>): boolean {
  const { booted, fault, version, replaceReason } = member;
  if (booted || member.protected || !fault || fault.kind === 'hung') return false;
  return !!replaceReason || !workingVersions.has(version);
}

/**
 * Chooses the superseded instances that can be retired now. For example, with 3 wanted, 3 old and 1 new, one old
 * instance goes when the new instance is proven. An instance that does not serve waits only for its own replacement,
 * and not for all unhealthy instances to recover.
 */
function replacedAmong(superseded: Member[], current: Member[], observed: Observed): Set<Member> {
  const proven = current.filter((member) => isReady(member) && member.proven).length;
  const unhealthy = current.filter(({ state }) => state === 'unhealthy').length;
  const unneeded = superseded.length - (observed.wanted - proven);
  const notServing = superseded.filter((member) => !isReady(member)).length;
  const count = Math.max(unneeded, Math.min(notServing, unneeded + unhealthy));
  const outgoing = firstToGo(superseded, count, replacingOrder(observed));
  const baseline = baselineAmong(superseded, observed);
  if (baseline) outgoing.delete(baseline);
  return outgoing;
}

/** A baseline that is not ready yet is kept. Otherwise it would be started and removed again and again. */
function baselineAmong(superseded: Member[], { fallback, wanted }: Observed): Member | undefined {
  if (!fallback?.needsBaseline || !wanted) return undefined;
  const proven = superseded.filter(({ version, replaceReason }) => version === fallback.version.id && !replaceReason);
  return proven.some(isReady) ? undefined : proven[0];
}

function replaced({ id, replaceReason = 'another version replaces it' }: Member): Retirement {
  return { id, reason: replaceReason, failed: false };
}

/** Instances with lower ranks are removed first. Each further rank decides a tie. */
type Ranking = (member: Member) => number[];

/**
 * Instances that do not serve go first, and then idle instances. In a rollout, instances on trial go before proven
 * instances.
 */
function leavingOrder(replacing: boolean): Ranking {
  return (member) => [
    Number(isReady(member)),
    Number(member.state === 'booting'),
    Number(!member.provisional),
    Number(replacing && member.proven),
    Number(!!member.busy || member.job === 'held'),
    member.reading?.cpu ?? 0,
    -member.bornAt,
  ];
}

/** Instances of the proven version go last, and of those the idle go first. */
function replacingOrder({ fallback }: Observed): Ranking {
  return (member) => [
    Number(isReady(member)),
    Number(!member.replaceReason),
    Number(member.version === fallback?.version.id),
    Number(member.job === 'held'),
    -member.bornAt,
  ];
}

/**
 * A protected instance that is not ready counts as one of those chosen, so that no ready instance is removed instead of
 * it.
 */
function firstToGo(members: Member[], count: number, ranking: Ranking): Set<Member> {
  if (count <= 0) return new Set();
  const ranked = members
    .filter((member) => !(member.protected && isReady(member)))
    .map((member) => ({ member, ranks: ranking(member) }))
    .sort((a, b) => a.ranks.map((rank, place) => rank - b.ranks[place]).find(Boolean) ?? 0);
  const chosen = ranked.slice(0, count).map(({ member }) => member);
  return new Set(chosen.filter((member) => !member.protected));
}

/** While instances are being replaced, there is one spare, even above Max. Draining instances count towards Max. */
function creations(observed: Observed, current: Member[], superseded: number): Creation[] {
  const { members, wanted, max, fallback } = observed;
  const spare = superseded > 0 && current.length < wanted ? 1 : 0;
  const shortfall = wanted - current.length - superseded;
  const count = Math.min(shortfall, max - members.length) + spare;
  if (count <= 0) return [];

  const reason = shortfall > 0 ? observed.reason : 'it is to replace another';
  if (fallback?.stage === 'stopped') return [{ count, version: fallback.version, reason }];
  if (fallback?.stage !== 'trial' || current.some(({ proven }) => proven)) return [{ count, reason }];

  // An unproven version gets one instance. Whatever else is missing is of the version that is known to work.
  const canaries = current.length ? 0 : 1;
  return [
    { count: count - canaries, version: fallback.version, reason },
    { count: canaries, reason: 'it is the trial of a new version' },
  ].filter((creation) => creation.count > 0);
}

/** The baseline uses the fleet's only spare, so it is not started while another instance waits for its replacement. */
function baseline({ members, max, fallback }: Observed, others: Creation[]): Creation[] {
  const size = others.reduce((total, { count }) => total + count, members.length);
  if (!fallback?.needsBaseline || size > max || others.some(({ version }) => version)) return [];
  const { version } = fallback;
  if (members.some((member) => member.version === version.id || member.replaceReason)) return [];
  return [
    { count: 1, version, reason: 'the new version may be failing, so the old version is started for comparison' },
  ];
}
