// Seeded queue workers under more jobs than the first worker can do, and what a planner must achieve on each.
import { choicesFor } from './choices.mjs';
import { simulate } from './job-simulator.mjs';

const MAX_WAIT = 30;
/** Keeps the count of simulated jobs, and with it the time of a run, small. */
const MAX_RATE = 150;
/** The end of a run is judged over at least this many seconds and job times. */
const END = { seconds: 400, jobTimes: 30 };
/** The default shortfall cost allows a twentieth of the jobs to be late. One run may have more, by chance. */
const LATE_SHARE = { planned: 0.05, max: 0.15 };

export function overloadedWorkers(seed) {
  const { pick, between } = choicesFor(seed);
  const workers = {
    seed,
    meanSeconds: between(0.05, 200),
    slots: pick(1, 1, 2, 4, 10),
    isRandom: pick(false, true),
    bootSeconds: pick(1, 3, 10, 30, 90),
    interval: pick(1, 2, 5, 10, 10),
    fields: pick(undefined, ['backlog']),
    /** The workers that the load keeps busy, the second at which it comes, and the load before that. */
    size: between(3, 12),
    start: pick(0, between(20, 300)),
    sizeBefore: pick(0, 0.3),
    /** The seconds of load that arrive at once at the start. */
    batchSeconds: pick(0, 0, between(20, 200)),
  };
  const { meanSeconds, size, slots } = workers;
  return { ...workers, slots: Math.max(1, Math.min(slots, Math.floor((MAX_RATE * meanSeconds) / size))) };
}

const endSeconds = ({ meanSeconds }) => Math.max(END.seconds, END.jobTimes * meanSeconds);

export function runWorkers(policy, workers, seconds) {
  const { meanSeconds, slots, isRandom, size, start, sizeBefore, batchSeconds, bootSeconds } = workers;
  const rateOf = (busy) => (busy * slots) / meanSeconds;
  return simulate(policy, {
    ...workers,
    kind: 'queue',
    seconds: seconds ?? start + 200 + 8 * (bootSeconds + meanSeconds) + endSeconds(workers),
    rate: (time) => rateOf(time > start ? size : sizeBefore),
    batch: { at: start, jobs: Math.round(rateOf(size) * batchSeconds) },
    jobSeconds: (_, __, random) =>
      meanSeconds * (isRandom ? -Math.log(random.uniform()) : 0.9 + 0.2 * random.uniform()),
  });
}

/** The earliest time before `until` at which a job may have come that one worker would start late, and not by chance. */
function overloadTime(workers, until) {
  const { meanSeconds, slots, interval } = workers;
  const oneWorker = { decide: () => ({ count: 1 }) };
  const records = runWorkers(oneWorker, workers, until + MAX_WAIT);
  const samples = MAX_WAIT / interval;
  const overloaded = records.slice(0, -samples).find(({ backlog }, index) => {
    const later = records.slice(index + 1, index + 1 + samples);
    const arrivedLater = later.reduce((sum, { arrived }) => sum + Math.round(arrived * interval), 0);
    return (backlog * meanSeconds) / slots > MAX_WAIT && later.at(-1).backlog > arrivedLater;
  });
  return (overloaded?.time ?? Infinity) - interval;
}

/** The smallest fixed fleet that keeps the promise, by Erlang's C formula. */
function neededBy({ size, slots, meanSeconds }) {
  const load = size * slots;
  for (let places = 1, blocked = 1; ; places++) {
    blocked = (load * blocked) / (places + load * blocked);
    const waiting = blocked / (1 - (load / places) * (1 - blocked));
    const late = waiting * Math.exp((-(places - load) * MAX_WAIT) / meanSeconds);
    if (places > load && late <= LATE_SHARE.planned) return Math.ceil(places / slots);
  }
}

/** The end of a run: the share of the jobs that started in a sample with a late job, and the mean and the needed count. */
export function outcomeOf(workers, records) {
  const first = records.findIndex(({ time }) => time > records.at(-1).time - endSeconds(workers));
  let [started, late, counts] = [0, 0, 0];
  for (let index = first; index < records.length; index++) {
    const { finished, inProgress, longestWait, count } = records[index];
    const jobs = finished * workers.interval + inProgress - records[index - 1].inProgress;
    started += jobs;
    if (longestWait > MAX_WAIT) late += jobs;
    counts += count;
  }
  return { late: late / started, count: counts / (records.length - first), needed: neededBy(workers) };
}

/** The promises that a run has broken. */
export function faultsOf(workers, records) {
  const faults = [];
  const grown = records.find(({ count }) => count > 1)?.time ?? records.at(-1).time;
  const delay = grown - overloadTime(workers, grown);
  if (delay > 15 + 2 * workers.interval) faults.push(`it grew after ${delay} s`);

  const { late, count, needed } = outcomeOf(workers, records);
  if (!(late <= LATE_SHARE.max)) faults.push(`${Math.round(100 * late)} % of the jobs are late`);
  if (count >= 2 * needed) faults.push(`it has ${count.toFixed(1)} workers where ${needed} are needed`);
  return faults;
}
