/** What health checks say of one instance, and of the fleet. */
import { CHECKS_TO_FAIL, hasLiveServer } from '../../health/fault';
import type { InstanceState } from '../../messages';
import { isReady, type CheckFailure, type Member } from './member';

/** Records a check, with the fault that it has `found` if any, and returns the state that follows. */
export function recordCheck(member: Member, found: CheckFailure | undefined, now: number): InstanceState {
  const fault = found?.advice ? undefined : found;
  member.toleratedFault = fault ? undefined : found;
  const { checks = 0, firstAt = now } = member.fault ?? {};
  member.fault = fault && { ...fault, checks: checks + 1, firstAt, lastAt: now };
  member.wasChecked = true;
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
 * For how long the instance has been unhealthy, not counting the time before `ignoredUntil`. Instances recover from a
 * shared failure one by one, and the time of that failure must not count against the last of them.
 */
export function secondsUnhealthy({ state, fault }: Member, ignoredUntil = -Infinity): number {
  return state === 'unhealthy' && fault ? fault.lastAt - Math.max(fault.firstAt, ignoredUntil) : 0;
}

/** The instances that get requests. If most or all instances are unhealthy, this includes those whose server still runs. */
export function routable(members: Member[]): Member[] {
  const failOpen = isSharedFailure(members) || !members.some(isReady);
  return members.filter(
    (member) =>
      (isReady(member) && !member.keptFromTraffic) ||
      (failOpen && member.state === 'unhealthy' && member.fault && hasLiveServer(member.fault)),
  );
}
