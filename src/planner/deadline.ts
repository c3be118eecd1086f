/**
 * Sizes a fleet for work that may wait. A job that arrives in t seconds starts in time if the work ahead of it is done
 * by its deadline:
 *
 *     waiting work + load × t  ≤  the worker-seconds that the fleet supplies until t + maxWait
 *
 * Workers are added for the earliest deadline that they can still meet, at a load that is seldom exceeded. With a boot
 * shorter than the promise that needs no spare worker at all: the queue is the reserve. A busy worker costs nothing, so
 * none goes while a backlog stands.
 */
import * as v from 'valibot';
import type { Backlog, Timing } from './demand/types';
import { quantile } from './forecast/errors';
import { amount } from './forecast/schema';
import { clamp } from '../values';
import type { Sample } from '../scaling/sample';
import { TUNED } from './constants';
import type { SizingInput } from './newsvendor';

export const deadlineStateSchema = v.object({
  /** At the last sample: the instances, those of them that were booting, and the seconds of boot that those had left. */
  present: amount,
  booting: amount,
  bootSecondsLeft: amount,
  /** The workers that were needed of late, fading. */
  held: amount,
});
export type DeadlineState = v.InferOutput<typeof deadlineStateSchema>;

export function newDeadlineState(): DeadlineState {
  return { present: 0, booting: 0, bootSecondsLeft: 0, held: 0 };
}

/** The wait that is planned with. The rest of the promise covers uneven jobs, and what happens between two samples. */
function plannedWait({ maxWait }: Backlog, { interval }: Timing): number {
  return Math.max(0, TUNED.backlog.promiseShare * maxWait - interval);
}

/** The t of the job that is planned for: the seconds of arrivals that a decision must allow for. */
export function arrivalSeconds({ bootSeconds }: Sample, backlog: Backlog, timing: Timing): number {
  const { interval } = timing;
  const { catchUpBoots, catchUpIntervals } = TUNED.backlog;
  const deadline = bootSeconds * (1 + catchUpBoots) + interval * catchUpIntervals;
  return Math.max(interval, deadline - plannedWait(backlog, timing));
}

export function deadlineCount(state: DeadlineState, input: SizingInput, backlog: Backlog, timing: Timing): number {
  const { sample, expected, shortfallCost, recentPeak } = input;
  const { addRisk, removeRisk, inferredRiskFactor, holdBoots } = TUNED.backlog;
  const { bootSeconds } = sample;
  const present = sample.ready + sample.booting;
  followBoots(state, sample, timing);

  const promise = plannedWait(backlog, timing);
  const arrivals = arrivalSeconds(sample, backlog, timing);
  const caution = backlog.isInferred ? shortfallCost / inferredRiskFactor : shortfallCost;
  const loadAt = (risk: number): number =>
    Math.max(0, expected.value + expected.spread * quantile(expected.errors, 1 - Math.min(0.5, risk / caution)));
  const missingFor = (work: number, deadline: number): number =>
    (work - (present * deadline - state.bootSecondsLeft)) / (deadline - bootSeconds);

  const arriving = loadAt(addRisk) * arrivals;
  const forArrivals = missingFor(backlog.work + arriving, arrivals + promise);
  const forBacklog = promise - bootSeconds > timing.interval / 2 ? missingFor(backlog.work, promise) : 0;
  // Long jobs cannot be shared out: a worker for each is the most that is of use.
  const oneEach = Math.max(expected.value, backlog.busy + (backlog.work + arriving) / backlog.jobSeconds);
  const wanted = Math.ceil(Math.min(present + Math.max(forArrivals, forBacklog), oneEach) - 1e-6);

  const needed = Math.max(expected.value, (backlog.work + loadAt(removeRisk) * arrivals) / (arrivals + promise));
  const fading = Math.exp(-timing.elapsed / (holdBoots * bootSeconds + timing.interval));
  state.held = Math.max(needed, needed + (Math.min(state.held, present) - needed) * fading);

  if (wanted > present) return wanted;
  if (recentPeak === undefined || backlog.work > sample.ready * backlog.jobSeconds) return present;
  return Math.min(present, Math.ceil(state.held - 0.05));
}

/** Seconds until the last job in the queue starts, on the instances that are ready or booting. */
export function estimatedWait({ bootSecondsLeft }: DeadlineState, sample: Sample, { work }: Backlog): number {
  const { ready, booting, bootSeconds } = sample;
  if (!work) return 0;
  if (!ready && !booting) return bootSeconds + work;
  return Math.min(work / ready, (work + bootSecondsLeft) / (ready + booting));
}

function followBoots(state: DeadlineState, { ready, booting, bootSeconds }: Sample, { elapsed }: Timing): void {
  const added = Math.max(0, ready + booting - state.present);
  const left =
    Math.max(0, state.bootSecondsLeft - state.booting * elapsed) + added * Math.max(0, bootSeconds - elapsed);
  Object.assign(state, { present: ready + booting, booting, bootSecondsLeft: clamp(left, 0, booting * bootSeconds) });
}
