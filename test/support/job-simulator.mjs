// A second opinion beside the lab's fluid model: single jobs that arrive at random, and instances that take them in turn.
import { Random } from '#src/lab/random';
import { readSample } from '#src/scaling/sample';

const TICK = 0.01;

/**
 * Runs a policy for `seconds`, and returns a record of each sample. `rate(t)` gives arrivals a second, or `clients(t)` those
 * that each wait for an answer. `jobSeconds(t, busy)` and `fails(t)` describe the work. `fields` are those that samples carry.
 */
export function simulate(policy, options) {
  const { kind, seconds, rate = () => 0, clients = () => 0, jobSeconds, fails = () => 0, fields, batch } = options;
  const { slots = 1, interval = 10, bootSeconds = 10, initial = 1, min = 1, max = 50, seed = 1, cpu = 2 } = options;
  const patience = kind === 'queue' ? Infinity : 30;
  const random = new Random(seed);
  const newInstance = (readyAt) => ({ readyAt, jobs: [] });
  let instances = Array.from({ length: initial }, () => newInstance(0));
  let draining = [];
  const line = [];
  const records = [];
  const newSums = () => ({ arrived: 0, served: 0, failed: 0, latency: 0, inFlight: 0, longestWait: 0 });
  let sums = newSums();
  let [busy, untilArrival] = [0, 0.5];

  const arrive = (time) => {
    line.push(time);
    sums.arrived++;
  };
  const work = (time) => {
    for (const instance of [...instances, ...draining]) {
      while (instance.jobs[0]?.end <= time + 1e-9) {
        const { came } = instance.jobs.shift();
        busy--;
        if (random.uniform() < fails(time)) sums.failed++;
        else [sums.served, sums.latency] = [sums.served + 1, sums.latency + time - came];
      }
    }
    while (time - line[0] > patience) line.shift();
    for (let held = 0; held < slots && line.length; held++) {
      for (const { readyAt, jobs } of instances) {
        if (readyAt > time || jobs.length > held || !line.length) continue;
        const came = line.shift();
        sums.longestWait = Math.max(sums.longestWait, time - came);
        jobs.push({ came, end: time + jobSeconds(time, ++busy) });
      }
    }
    sums.inFlight += (busy + line.length) * TICK;
  };
  const sample = (time) => {
    const ready = instances.filter(({ readyAt }) => readyAt <= time).length;
    draining = draining.filter(({ jobs }) => jobs.length);
    const [offered, served] = [sums.arrived / interval, sums.served / interval];
    const latency = sums.served ? (1000 * sums.latency) / sums.served : undefined;
    const all =
      kind === 'queue'
        ? { backlog: line.length, inProgress: busy, arrived: offered, finished: served }
        : { offered, served, failed: sums.failed / interval, latency, concurrency: sums.inFlight / interval };
    const figures = fields ? Object.fromEntries(fields.map((name) => [name, all[name]])) : all;
    const counts = { ready, booting: instances.length - ready, draining: draining.length, min, max, bootSeconds };
    const cpuNow = typeof cpu === 'function' ? cpu(time) : cpu;
    const msg = { payload: kind === 'queue' ? line.length : ready && cpuNow, fleet: { ...counts, [kind]: figures } };
    const { count, decision } = policy.decide(readSample(msg, Math.round(1.8e12 + time * 1000)), msg);
    records.push({ time, ready, count, decision, longestWait: sums.longestWait, ...all });

    while (instances.length < count) instances.push(newInstance(time + bootSeconds));
    draining.push(...instances.slice(count));
    instances = instances.slice(0, count);
    sums = newSums();
  };

  for (let tick = 1; tick <= seconds / TICK; tick++) {
    const time = tick * TICK;
    for (untilArrival -= rate(time) * TICK; untilArrival <= 0; untilArrival -= Math.log(random.uniform())) arrive(time);
    while (busy + line.length < clients(time)) arrive(time);
    if (tick === Math.round(batch?.at / TICK)) for (let job = 0; job < batch.jobs; job++) arrive(time);
    work(time);
    if (tick % Math.round(interval / TICK) === 0) sample(time);
  }
  return records;
}
