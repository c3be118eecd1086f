/**
 * Explains why a fleet differs from what was requested. Each text begins with advice, and stays the same while its
 * cause lasts.
 */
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

/** Most programs listen within this many seconds. After that, the status shows a hint. */
const QUICK_BOOT_SECONDS = 5;

export function warningOf(supervisor: Supervisor, advice: BootAdvice, now: number): Warning | undefined {
  const staying = supervisor.roster.all().filter(isStaying);
  const held = supervisor.options.shadow ? undefined : holdReasonOf(supervisor, staying);
  if (held) return { text: held };

  const failure = failureOf(supervisor, staying);
  if (failure) return { text: failure, reported: true };

  const text = slowBootOf(supervisor, staying, advice, now) ?? toleratedFaultOf(staying);
  return text ? { text } : undefined;
}

/** An instance of an old version does not have to answer the health path of the new version. */
function toleratedFaultOf(staying: Member[]): string | undefined {
  const fault = staying.find(
    ({ toleratedFault, outdated }) => toleratedFault && !(outdated && toleratedFault.wrongPath),
  )?.toleratedFault;
  return fault && `${fault.advice}: ${fault.reason}`;
}

function holdReasonOf({ conflict, target, rollout, options }: Supervisor, staying: Member[]): string | undefined {
  if (conflict) return conflict;
  if (target.paused && !target.stopping) return 'Send start to resume: someone else has scaled the fleet to 0';
  if (target.aboveMax)
    return `Raise Max, or send a lower count: the fleet has ${target.wanted} instances, and Max is ${options.max}`;
  if (isSharedFailure(staying)) return 'Check what the instances share: most are unhealthy, so none is replaced';
  if (rollout.rejection && !target.stopping) return `Correct the new version; rollout stopped: ${rollout.rejection}`;

  const isOverfull = staying.length > target.wanted && !staying.some(({ replaceReason }) => replaceReason);
  if (!isOverfull || !staying.some((member) => member.protected)) return undefined;
  return `Turn off scale-in protection, so that the fleet can go down to ${target.wanted}`;
}

function failureOf({ failedStarts, failedRemovals, target }: Supervisor, staying: Member[]): string | undefined {
  const ready = staying.filter(isReady);
  const unhealthy = staying.find(({ state }) => state === 'unhealthy');
  if (unhealthy) return `${unhealthy.id} is unhealthy: ${unhealthy.fault?.reason}`;
  if (failedRemovals.reason && staying.length > target.wanted) return failedRemovals.reason;

  // A worker that crashes every few seconds is ready in between. So after several failures, the warning stays until an
  // instance has passed a whole trial.
  const successors = ready.filter(({ bornAt }) => bornAt > failedStarts.lastAt);
  const isOver = successors.length
    ? failedStarts.count < 2 || successors.some(({ proven }) => proven)
    : ready.length >= target.wanted;
  // The warning names no instance, so that it stays the same while one instance after another fails.
  return isOver ? undefined : failedStarts.reason?.replace(/^it /, 'an instance ');
}

function slowBootOf(
  { options, rollout }: Supervisor,
  staying: Member[],
  { listenAdvice, bootSeconds = 0 }: BootAdvice,
  now: number,
): string | undefined {
  const bootedVersions = new Set(staying.filter(({ booted }) => booted).map(({ version }) => version));
  // The health path is right if the proven version answers it.
  const mayPathBeWrong = staying.some(
    (member) => rollout.isOfFallback(member) && (member.fault ?? member.toleratedFault)?.wrongPath,
  );
  const adviceOn = (member: Member, { wrongPath }: Fault): string => {
    const isNew = rollout.isCandidate(member) && !bootedVersions.has(member.version);
    if (wrongPath && (mayPathBeWrong || !isNew)) return 'Check Health path';
    return isNew ? 'Correct the new version' : 'Check the service and what it depends on';
  };
  for (const member of staying) {
    const { id, booted, bornAt, fault, version } = member;
    if (booted || !fault) continue;
    const isFirstOfVersion = !bootedVersions.has(version);
    if ((isFirstOfVersion || fault.wrongPath) && now - bornAt > Math.max(QUICK_BOOT_SECONDS, bootSeconds)) {
      if (hasLiveServer(fault)) return `${adviceOn(member, fault)}: ${fault.reason}`;
      if (fault.kind === 'unreachable')
        return `Let Node-RED reach the instances, or run them as Queue workers: ${fault.reason}`;
      if (fault.kind === 'closed' && listenAdvice) return `${listenAdvice}: nothing listens there yet`;
    }
    if (now - bornAt > options.bootTimeout) return `Check ${id}, which is still not ready: ${fault.reason}`;
  }
  return undefined;
}
