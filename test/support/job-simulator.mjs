// A second opinion beside the lab's fluid model: single jobs that arrive at random, and instances that take them in turn.
import { Random } from '#src/lab/random';
import { readSample } from '#src/scaling/sample';

/** Seconds between looks at the load's level and at the clients' patience. */
const TICK = 0.1;
const CLIENT_TIMEOUT = 30;

/** Calls each action at its time. */
class Agenda {
  now = 0;
  /** The latest first. */
  #events = [];

  at(time, action) {
    let [low, high] = [0, this.#events.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#events[middle].time > time) low = middle + 1;
      else high = middle;
    }
    this.#events.splice(low, 0, { time, action });
  }

  runUntil(end) {
    while (this.#events.at(-1)?.time <= end) {
      const { time, action } = this.#events.pop();
      this.now = time;
      action();
    }
    this.now = end;
  }
}

/**
 * Runs a policy for `seconds`, and returns a record of each sample.
 *
 * - `rate(t)` gives arrivals a second. `clients(t)` each wait for an answer, and then for about `thinkSeconds`.
 * - `jobSeconds(t, busy, random)` and `fails(t)` describe the work.
 * - `excess` is what becomes of a job that finds no free slot. It waits in one `shared` line, or at the `instance` that
 *   has the fewest, or it is `shed` with an error.
 * - `fields` are the figures that samples carry, and `report` may falsify them.
 */
export function simulate(policy, options) {
  const { kind, seconds, rate = () => 0, clients = () => 0, thinkSeconds = 0, jobSeconds, fails = () => 0 } = options;
  const { slots = 1, interval = 10, bootSeconds = 10, initial = 1, min = 1, max = 50, seed = 1, cpu = 2 } = options;
  const { excess = 'shared', fields, report, batch } = options;
  const random = new Random(seed);
  const exponential = (mean) => -mean * Math.log(random.uniform());
  const agenda = new Agenda();
  const sharedLine = [];
  const newInstance = (ready) => ({ ready, busy: 0, line: excess === 'instance' ? [] : sharedLine });
  const newSums = () => ({ arrived: 0, served: 0, failed: 0, latency: 0, inFlight: 0, longestWait: 0 });
  const records = [];
  let instances = Array.from({ length: initial }, () => newInstance(true));
  let draining = [];
  let sums = newSums();
  let [busy, inFlight, countedAt, activeClients] = [0, 0, 0, 0];

  const changeInFlight = (change) => {
    sums.inFlight += inFlight * (agenda.now - countedAt);
    [inFlight, countedAt] = [inFlight + change, agenda.now];
  };
  const leave = ({ isClient }, pause = 0) => {
    changeInFlight(-1);
    if (isClient && activeClients > clients(agenda.now)) activeClients--;
    else if (isClient) agenda.at(agenda.now + pause + exponential(thinkSeconds), () => arrive(true));
  };
  const takeJobs = (instance) => {
    const mayTake = instance.line !== sharedLine || !instance.removed;
    while (mayTake && instance.busy < slots && instance.line.length) {
      const job = instance.line.shift();
      sums.longestWait = Math.max(sums.longestWait, agenda.now - job.came);
      instance.busy++;
      agenda.at(agenda.now + jobSeconds(agenda.now, ++busy, random), () => finish(instance, job));
    }
  };
  const finish = (instance, job) => {
    instance.busy--;
    busy--;
    if (random.uniform() < fails(agenda.now)) sums.failed++;
    else [sums.served, sums.latency] = [sums.served + 1, sums.latency + agenda.now - job.came];
    leave(job);
    takeJobs(instance);
  };
  const arrive = (isClient = false) => {
    const job = { came: agenda.now, isClient };
    sums.arrived++;
    changeInFlight(1);
    const held = (instance) => instance.busy + instance.line.length;
    let chosen;
    for (const instance of instances)
      if (instance.ready && (!chosen || held(instance) < held(chosen))) chosen = instance;
    if (excess === 'shed' && chosen?.busy === slots) {
      sums.failed++;
      return leave(job, TICK);
    }
    (chosen?.line ?? sharedLine).push(job);
    if (chosen) takeJobs(chosen);
  };
  const boot = () => {
    const instance = newInstance(false);
    agenda.at(agenda.now + bootSeconds, () => {
      if (instance.removed) return;
      instance.ready = true;
      if (instance.line !== sharedLine) instance.line.push(...sharedLine.splice(0));
      takeJobs(instance);
    });
    return instance;
  };

  const sample = (time) => {
    changeInFlight(0);
    const ready = instances.filter((instance) => instance.ready).length;
    draining = draining.filter((instance) => instance.busy);
    const [offered, served] = [sums.arrived / interval, sums.served / interval];
    const latency = sums.served ? (1000 * sums.latency) / sums.served : undefined;
    const all =
      kind === 'queue'
        ? { backlog: sharedLine.length, inProgress: busy, arrived: offered, finished: served }
        : { offered, served, failed: sums.failed / interval, latency, concurrency: sums.inFlight / interval };
    const figures = { ...(fields ? Object.fromEntries(fields.map((name) => [name, all[name]])) : all), ...report };
    const counts = { ready, booting: instances.length - ready, draining: draining.length, min, max, bootSeconds };
    const cpuNow = typeof cpu === 'function' ? cpu(time) : cpu;
    const msg = { payload: kind === 'queue' ? all.backlog : ready && cpuNow, fleet: { ...counts, [kind]: figures } };
    const { count, decision } = policy.decide(readSample(msg, Math.round(1.8e12 + time * 1000)), msg);
    records.push({ time, ready, count, decision, longestWait: sums.longestWait, ...all });

    while (instances.length < count) instances.push(boot());
    for (const instance of instances.slice(count)) draining.push(Object.assign(instance, { removed: true }));
    instances = instances.slice(0, count);
    sums = newSums();
  };

  if (batch) agenda.at(batch.at, () => Array.from({ length: batch.jobs }, () => arrive()));
  for (let tick = 1; tick <= Math.round(seconds / TICK); tick++) {
    const [from, to] = [agenda.now, tick * TICK];
    const gap = 1 / rate(to);
    for (let time = from + exponential(gap); time < to; time += exponential(gap)) agenda.at(time, arrive);
    for (; activeClients < clients(to); activeClients++)
      agenda.at(from + exponential(thinkSeconds), () => arrive(true));
    agenda.runUntil(to);
    for (const line of kind === 'queue' ? [] : [sharedLine, ...[...instances, ...draining].map(({ line }) => line)]) {
      while (to - line[0]?.came > CLIENT_TIMEOUT) leave(line.shift());
    }
    if (tick % Math.round(interval / TICK) === 0) sample(Math.round(to * 10) / 10);
  }
  return records;
}
