// The goal `accepted` on services with a hidden limit that falls and rises: simulated beside AIMD and Gradient2, then
// deployed against a mock API. ONLY=simulated or ONLY=deployed runs one part.
import { simulateApi } from '#support/api-simulation';
import { print } from '#support/bench';
import { mean } from '#support/experiments';
import { startNodeRed } from '#support/node-red';
import { PEERS } from '#support/peer-limiters';
import { callingFlow, startQuotaApi } from '#support/quota-api';
import { startRabbit } from '#support/rabbitmq';
import { sleep } from '#support/wait';
import { requirePrograms } from '../../.tools/programs.mjs';

const SERVICES = {
  'token bucket': { kind: 'bucket', limits: [50, 15, 50] },
  'fixed window': { kind: 'fixed', limits: [50, 15, 50], retryAfter: true },
  'sliding window': { kind: 'sliding', limits: [50, 15, 50] },
  'sliding window, fast': { kind: 'sliding', limits: [200, 80, 400], retryAfter: true },
  concurrency: { kind: 'concurrency', limits: [10, 4, 12], latency: 0.1, status: 503 },
  'slows down': { kind: 'workers', limits: [10, 4, 12], latency: 0.1 },
};
/** A peer's throughput counts as equal from this far below ours. */
const EQUAL = 0.01;

function simulate(service, limiterOf = () => undefined, seeds = [1, 2]) {
  const phases = service.limits.map((limit) => ({ limit }));
  const results = seeds.flatMap((seed) => simulateApi(service, phases, { seed, limiter: limiterOf() }));
  return Object.fromEntries(['used', 'refused', 'stretch'].map((key) => [key, mean(results.map((row) => row[key]))]));
}

/** Of a peer's settings, the one with the least `cost` at equal throughput, or failing that with the most throughput. */
function bestOf(settings, service, ours, cost) {
  const results = settings.map((limiterOf) => simulate(service, limiterOf));
  const needed = Math.min(ours.used, Math.max(...results.map(({ used }) => used))) - EQUAL;
  return results.filter(({ used }) => used >= needed).sort((a, b) => a[cost] - b[cost])[0];
}

const percent = (share) => (100 * share).toFixed(1);
const cell = ({ used, refused, stretch }, { kind }) =>
  `${percent(used)} % used, ${kind === 'workers' ? `latency × ${stretch.toFixed(2)}` : `${percent(refused)} % refused`}`;

function simulated() {
  const rows = Object.entries(SERVICES).map(([name, service]) => {
    const ours = simulate(service);
    const cost = service.kind === 'workers' ? 'stretch' : 'refused';
    const peers = Object.entries(PEERS).map(([peer, all]) => [peer, cell(bestOf(all, service, ours, cost), service)]);
    return [name, { adaptive: cell(ours, service), ...Object.fromEntries(peers) }];
  });
  print(
    'Simulated, from 30 to 60 s after each change. Each peer has its best setting for each row',
    Object.fromEntries(rows),
  );
}

async function deployed() {
  requirePrograms(['rabbitmq-server']);
  const [settle, measure] = [20, 15];
  const lanes = Object.values(SERVICES).map((service, lane) => [
    `lane${lane}`,
    { ...service, limit: service.limits[0] },
  ]);
  const [red, rabbit, api] = await Promise.all([
    startNodeRed(),
    startRabbit(),
    startQuotaApi(Object.fromEntries(lanes)),
  ]);
  try {
    for (const [queue, { limits, latency = 1 }] of lanes) {
      await rabbit.fill(queue, Math.ceil((3.5 * (settle + measure) * mean(limits)) / latency));
    }
    await red.deploy(callingFlow(rabbit, api));
    const services = Object.values(api.services);
    const rows = Object.fromEntries(Object.keys(SERVICES).map((name) => [name, {}]));
    for (const [phase, column] of ['first limit', 'after a fall', 'after a rise'].entries()) {
      for (const service of services) service.limit = service.limits[phase];
      await sleep(1000 * settle);
      for (const service of services) service.measure();
      await sleep(1000 * measure);
      for (const [lane, row] of Object.values(rows).entries())
        row[column] = cell(services[lane].measure(), services[lane]);
    }
    print(`Deployed side by side, counted at the API from ${settle} to ${settle + measure} s after each change`, rows);
  } finally {
    await red.stop();
    await rabbit.stop();
    api.stop();
  }
}

if (process.env.ONLY !== 'deployed') simulated();
if (process.env.ONLY !== 'simulated') await deployed();
