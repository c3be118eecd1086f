// Seeded services under more load than their first instance can serve, and what a planner must achieve on each.
import { choicesFor } from './choices.mjs';
import { simulate } from './job-simulator.mjs';

/** Keeps the count of simulated requests, and with it the time of a run, small. */
const MAX_RATE = 250;

export function overloadedService(seed) {
  const { pick, between } = choicesFor(seed);
  const service = {
    seed,
    serviceSeconds: between(0.03, 5),
    slots: pick(1, 1, 2, 4, 10, 30),
    isRandom: pick(false, true),
    excess: pick('shared', 'instance'),
    bootSeconds: pick(1, 3, 10, 30, 60),
    interval: pick(1, 2, 5, 10, 10),
    load: pick('open', 'open', 'closed', 'closed with pauses'),
    /** The instances that the load would keep busy, the second at which it comes, and the load before that. */
    size: between(3, 12),
    start: pick(0, between(20, 120)),
    sizeBefore: pick(0, 0.3),
    /** The instances that a shared database can keep busy. */
    bottleneck: pick(Infinity, Infinity, Infinity, between(1.5, 6)),
  };
  const { size, slots, serviceSeconds } = service;
  return {
    ...service,
    serviceSeconds: Math.max(serviceSeconds, (size * slots) / MAX_RATE),
  };
}

export function runOverload(policy, service) {
  const { serviceSeconds, slots, isRandom, load, size, start, sizeBefore, bottleneck, bootSeconds } = service;
  const places = (time) => slots * (time > start ? size : sizeBefore);
  const pauses = load === 'closed with pauses' ? 3 : 0;
  return simulate(policy, {
    ...service,
    kind: 'requests',
    seconds: start + 400 + 6 * bootSeconds,
    rate: (time) => (load === 'open' ? places(time) / serviceSeconds : 0),
    clients: (time) => (load === 'open' ? 0 : Math.round(places(time) * (1 + pauses))),
    thinkSeconds: pauses * serviceSeconds,
    jobSeconds: (_, busy, random) =>
      serviceSeconds *
      (isRandom ? -Math.log(random.uniform()) : 0.9 + 0.2 * random.uniform()) *
      Math.max(1, busy / (bottleneck * slots)),
  });
}

/** The promises that a run has broken. */
export function faultsOf(service, records) {
  const { serviceSeconds, size, start, interval, bottleneck, load } = service;
  const end = records.filter(({ time }) => time > records.at(-1).time - 100);
  const mean = (read) => end.reduce((sum, record) => sum + read(record), 0) / end.length;
  const faults = [];

  const grown = records.find(({ time, count }) => time > start && count > 1)?.time ?? Infinity;
  if (grown - start > 15 + 2 * interval) faults.push(`it grew after ${Math.round(grown - start)} s`);

  // Behind a bottleneck no fleet is prompt, and the best one serves all that the bottleneck allows.
  const served = mean(({ served }) => served);
  const slowdown = mean(({ concurrency }) => concurrency) / served / serviceSeconds;
  const isLimited = bottleneck < (load === 'open' ? 1.3 : 1) * size;
  if (!isLimited && !(slowdown < 2.5)) faults.push(`answers take ${slowdown.toFixed(1)} service times`);
  const share = (served * serviceSeconds) / (service.slots * Math.min(size, bottleneck));
  if (isLimited && share < 0.7) faults.push(`it serves ${share.toFixed(2)} of what it could`);

  const count = mean(({ count }) => count);
  const needed = Math.ceil(Math.min(size, bottleneck));
  if (count >= 2 * needed) faults.push(`it has ${count.toFixed(1)} instances where ${needed} are needed`);
  return faults;
}
