/** What health checks say of one instance, and of the fleet. */
import { CHECKS_TO_FAIL, hasLiveServer } from '../../health/fault';
import type { InstanceState } from '../../messages';
import { isReady, type Finding, type Member } from './member';

/** Records a check, with the fault that it has `found` if any, and returns the state that follows. */
export function recordCheck(member: Member, found: Finding | undefined, now: number): InstanceState {
  const fault = found?.advice ? undefined : found;
  member.excusedFault = fault ? undefined : found;
  const { checks = 0, firstAt = now } = member.fault ?? {};
  member.fault = fault && { ...fault, checks: checks + 1, firstAt, lastAt: now };
  member.examined = true;
  if (!fault) return 'ready';

  const isCertain = fault.kind === 'down' || checks + 1 >= CHECKS_TO_FAIL;
  return member.booted && isCertain ? 'unhealthy' : member.state;
}

/** Most instances have failed together, so the cause is likely outside them: a database, or the network. */
export function isSharedFailure(members: Member[]): boolean {
  const unhealthy = members.filter(({ state }) => state === 'unhealthy').length;
  return unhealthy > 1 && unhealthy > members.filter(isReady).length;
}

/**
 * For how long checks have shown it to be unhealthy, not counting the time up to `excusedUntil`. Instances come back from
 * a shared failure one by one, and the last must not be charged with all of it.
 */
export function secondsUnhealthy({ state, fault }: Member, excusedUntil = -Infinity): number {
  return state === 'unhealthy' && fault ? fault.lastAt - Math.max(fault.firstAt, excusedUntil) : 0;
}

/** A health path that fails for what may be a shared cause leaves an instance able to answer something, which beats nothing. */
export function routable(members: Member[]): Member[] {
  const failOpen = isSharedFailure(members) || !members.some(isReady);
  return members.filter(
    (member) =>
      (isReady(member) && !member.withheld) ||
      (failOpen && member.state === 'unhealthy' && member.fault && hasLiveServer(member.fault)),
  );
}
