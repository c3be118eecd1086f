/**
 * Sizes a fleet for work that may wait. A job that arrives in t seconds starts in time if the work ahead of it is done
 * by its deadline:
 *
 *     waiting work + load × t  ≤  the worker-seconds that the fleet supplies until t + maxWait
 *
 * Workers are added for the earliest deadline that they can still meet, at a load that is seldom exceeded. With a boot
 * shorter than the promise that needs no spare worker at all: the queue is the reserve. A busy worker costs nothing, so
 * a worker goes only when it would soon be idle.
 */
import type { Sample } from '../scaling/sample';
import { clamp } from '../values';
import { TUNED } from './constants';
import type { Backlog, Timing } from './demand/types';
import { quantile } from './forecast/errors';
import type { SizingInput } from './sizing';

/** The soonest deadline that new workers can meet without being too many. */
function catchUpSeconds({ bootSeconds }: Sample, { interval }: Timing): number {
  return bootSeconds * (1 + TUNED.deadline.catchUpBoots) + interval;
}

/** The seconds of wait that are planned with. The rest of `maxWait` covers uneven jobs, and a rise during a slow boot. */
function promiseSeconds({ bootSeconds }: Sample, { maxWait }: Backlog): number {
  return maxWait * (bootSeconds <= maxWait ? TUNED.deadline.promiseShare : TUNED.deadline.slowBootPromiseShare);
}

/** The t of the job that is planned for: the seconds of arrivals that a decision must allow for. */
export function arrivalSeconds(sample: Sample, backlog: Backlog, timing: Timing): number {
  return Math.max(timing.interval, catchUpSeconds(sample, timing) - promiseSeconds(sample, backlog));
}

export class Deadline {
  /** At the last sample: the instances, those of them that were booting, and the seconds of boot that those had left. */
  private boots = { present: 0, booting: 0, secondsLeft: 0 };

  count({ sample, timing, demand, expected, shortfallCost, recentPeak }: SizingInput, backlog: Backlog): number {
    const { addRisk, removeRisk, busyIntervals } = TUNED.deadline;
    const { bootSeconds } = sample;
    const present = sample.ready + sample.booting;
    this.followBoots(sample, timing);

    const promise = promiseSeconds(sample, backlog);
    const arrivals = arrivalSeconds(sample, backlog, timing);
    const loadAt = (risk: number): number =>
      Math.max(
        0,
        expected.value + expected.spread * quantile(expected.errors, 1 - Math.min(0.5, risk / shortfallCost)),
      );
    // Jobs come and end at random, so work is allowed up to one standard deviation more. Short jobs even out.
    const deviations = Math.min(1, backlog.jobSeconds / promise);
    const withChance = (work: number): number => work + deviations * Math.sqrt(work * backlog.jobSeconds);
    // A new worker takes its first job at the moment that it is ready.
    const missingFor = (work: number, deadline: number): number =>
      (withChance(work) - (present * deadline - this.boots.secondsLeft)) /
      (deadline - bootSeconds + backlog.jobSeconds);

    const work = backlog.work + loadAt(addRisk) * arrivals;
    const forArrivals = missingFor(work, arrivals + promise);
    // The jobs that wait may have come just after the last sample.
    const forBacklog = missingFor(backlog.work, Math.max(promise - timing.interval, catchUpSeconds(sample, timing)));
    // Long jobs cannot be shared out, so more than one worker for each job is of no use.
    const oneEach = Math.round(Math.max(expected.value, backlog.busy + work / backlog.jobSeconds));
    const wanted = Math.ceil(Math.min(present + Math.max(forArrivals, forBacklog), oneEach) - 1e-6);
    if (wanted > present) return wanted;
    if (!sample.booting && backlog.work > present * backlog.maxWait) return present + 1;

    // More work than the arrivals of one promise may be old, and have little time left.
    if (recentPeak === undefined || backlog.work > demand.load * promise) return present;
    const needed = withChance(backlog.work + loadAt(removeRisk) * arrivals) / (arrivals + promise);
    const keptBusy = expected.value + backlog.work / (busyIntervals * timing.interval);
    return Math.min(present, Math.max(Math.ceil(needed), Math.floor(keptBusy)));
  }

  /** Seconds until the last job in the queue starts, on the instances that are ready or booting. */
  estimatedWait({ ready, booting, bootSeconds }: Sample, { work }: Backlog): number {
    if (!work) return 0;
    if (!ready && !booting) return bootSeconds + work;
    return Math.min(work / ready, (work + this.boots.secondsLeft) / (ready + booting));
  }

  private followBoots({ ready, booting, bootSeconds }: Sample, { elapsed }: Timing): void {
    const { boots } = this;
    const added = Math.max(0, ready + booting - boots.present);
    const left = Math.max(0, boots.secondsLeft - boots.booting * elapsed) + added * Math.max(0, bootSeconds - elapsed);
    this.boots = { present: ready + booting, booting, secondsLeft: clamp(left, 0, booting * bootSeconds) };
  }
}
