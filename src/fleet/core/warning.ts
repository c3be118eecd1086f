/** Why a fleet is not as it was asked to be, advice first. A text stays the same for as long as its cause does. */
import { hasLiveServer, type Fault } from '../../health/fault';
import { isSharedFailure } from './health';
import { isReady, isStaying, type Member } from './member';
import type { Supervisor } from './supervisor';

export interface Warning {
  text: string;
  /** An event has already told of its cause. */
  reported?: boolean;
}

export interface BootAdvice {
  /** What to change when an instance does not listen. Absent where a slow start is usual. */
  listenAdvice: string | undefined;
  /** The seconds that the user expects a boot to take. */
  bootSeconds: number | undefined;
}

/** Most programs listen within this many seconds, and a newcomer waits no longer for a hint. */
const QUICK_BOOT_SECONDS = 5;

export function warningOf(supervisor: Supervisor, advice: BootAdvice, now: number): Warning | undefined {
  const staying = supervisor.roster.all().filter(isStaying);
  const held = supervisor.options.shadow ? undefined : holdOf(supervisor, staying);
  if (held) return { text: held };

  const failure = failureOf(supervisor, staying);
  if (failure) return { text: failure, reported: true };

  const text = slowBootOf(supervisor, staying, advice, now) ?? excusedFaultOf(staying);
  return text ? { text } : undefined;
}

/** An old version need not know the health path of the new one. */
function excusedFaultOf(staying: Member[]): string | undefined {
  const fault = staying.find(
    ({ excusedFault, outdated }) => excusedFault && !(outdated && excusedFault.wrongPath),
  )?.excusedFault;
  return fault && `${fault.advice}: ${fault.reason}`;
}

function holdOf({ conflict, target, rollout, options }: Supervisor, staying: Member[]): string | undefined {
  if (conflict) return conflict;
  if (target.paused && !target.stopping) return 'Send start to resume: it was scaled to 0 elsewhere, and is left there';
  if (target.aboveMax)
    return `Raise Max, or send a lower count: holding ${target.wanted} instances, above Max ${options.max}`;
  if (isSharedFailure(staying)) return 'Check what the instances share: holding, as most are unhealthy at once';
  if (rollout.rejection && !target.stopping) return `Correct the new version; rollout stopped: ${rollout.rejection}`;

  const isOverfull = staying.length > target.wanted && !staying.some(({ replaceReason }) => replaceReason);
  if (!isOverfull || !staying.some((member) => member.protected)) return undefined;
  return `Lift the scale-in protection to go down to ${target.wanted}: holding the protected instances`;
}

function failureOf({ failedStarts, failedRemovals, target }: Supervisor, staying: Member[]): string | undefined {
  const ready = staying.filter(isReady);
  const unhealthy = staying.find(({ state }) => state === 'unhealthy');
  if (unhealthy) return `${unhealthy.id} is unhealthy: ${unhealthy.fault?.reason}`;
  if (failedRemovals.reason && staying.length > target.wanted) return failedRemovals.reason;

  // A worker that crashes every few seconds is ready in between, so after several failures it takes a whole trial.
  const successors = ready.filter(({ bornAt }) => bornAt > failedStarts.lastAt);
  const isOver = successors.length
    ? failedStarts.count < 2 || successors.some(({ proven }) => proven)
    : ready.length >= target.wanted;
  return isOver ? undefined : failedStarts.reason;
}

function slowBootOf(
  { options, rollout }: Supervisor,
  staying: Member[],
  { listenAdvice, bootSeconds = 0 }: BootAdvice,
  now: number,
): string | undefined {
  const bootedVersions = new Set(staying.filter(({ booted }) => booted).map(({ version }) => version));
  // The health path is right if the proven version answers it.
  const isPathInDoubt = staying.some(
    (member) => rollout.isOfFallback(member) && (member.fault ?? member.excusedFault)?.wrongPath,
  );
  const adviceOn = (member: Member, { wrongPath }: Fault): string => {
    const isNew = rollout.isCandidate(member) && !bootedVersions.has(member.version);
    if (wrongPath && (isPathInDoubt || !isNew)) return 'Check Health path';
    return isNew ? 'Correct the new version' : 'Check the service and what it depends on';
  };
  for (const member of staying) {
    const { id, booted, bornAt, fault, version } = member;
    if (booted || !fault) continue;
    const isFirstOfItsKind = !bootedVersions.has(version);
    if ((isFirstOfItsKind || fault.wrongPath) && now - bornAt > Math.max(QUICK_BOOT_SECONDS, bootSeconds)) {
      if (hasLiveServer(fault)) return `${adviceOn(member, fault)}: ${fault.reason}`;
      if (fault.kind === 'unreachable')
        return `Let Node-RED reach the instances, or run them as Queue workers: ${fault.reason}`;
      if (fault.kind === 'closed' && listenAdvice) return `${listenAdvice}: nothing listens there yet`;
    }
    if (now - bornAt > options.bootTimeout) return `Look into ${id}, which is still not ready: ${fault.reason}`;
  }
  return undefined;
}
