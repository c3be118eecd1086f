// The stock loops over real processes, and the loads that their tests and their benchmark put on them.
import http from 'node:http';
import { call } from './proxy.mjs';
import { sleep, until } from './wait.mjs';

/** A queue monitor over a fleet at zero, whose samples go to the probe `samples`. */
export const monitoring = ({ url, managementUrl }, queue, monitor, fleet) => [
  { id: 'broker', type: 'headroom-broker', url, managementUrl },
  {
    id: 'fleet',
    type: 'headroom-fleet',
    service: 'demo-worker',
    demoQueue: queue,
    credentials: { demoUrl: url },
    min: 0,
    ...fleet,
  },
  {
    id: 'monitor',
    type: 'headroom-queue-monitor',
    fleet: 'fleet',
    broker: 'broker',
    queue,
    wires: [['samples']],
    ...monitor,
  },
];

const deciding = (planner) => [
  { id: 'planner', type: 'headroom-planner', wires: [['allocator', 'decisions']], ...planner },
  { id: 'allocator', type: 'headroom-allocator', fleet: 'fleet', wires: [['events']] },
];

const maxInstances = (red) => Math.max(...red.received('decisions').map(({ payload }) => payload));

/** Deploys the stock loop over a service that takes one request each 100 ms, and gives the URL to call. */
async function deployService(red, { fleet, planner, monitor }) {
  await red.deploy([]);
  await red.deploy([
    { id: 'fleet', type: 'headroom-fleet', service: 'demo', demoWork: 'io', demoCapacity: 10, demoBoot: 1, ...fleet },
    { id: 'proxy', type: 'headroom-proxy', fleet: 'fleet', port: 0, wires: [[]] },
    { id: 'monitor', type: 'headroom-cpu-monitor', fleet: 'fleet', wires: [['planner', 'samples']], ...monitor },
    ...deciding(planner),
  ]);
  return `http://127.0.0.1:${/\d+/.exec((await red.status('proxy', /^port \d+/)).text)}/events`;
}

/** 43 requests a second from the moment that the service is ready, until ten seconds' worth in a row have taken under 300 ms. */
export async function overloadService(red, maxSeconds) {
  const RATE = 43;
  const url = await deployService(red, { fleet: { max: 20 } });
  await red.status('allocator', /^1 ready$/);
  const agent = new http.Agent({ keepAlive: true });
  const began = performance.now();
  const answers = [];
  const isQuick = (answer) => answer.milliseconds < 300 && answer.status === 200;
  // One late answer in a hundred is allowed for: the machine may pause.
  const settled = () =>
    answers.length > 11 * RATE && answers.slice(-11 * RATE, -RATE).filter((answer) => !isQuick(answer)).length <= 4;

  while (!settled() && answers.length < maxSeconds * RATE) {
    const answer = {};
    await sleep(began + (1000 * answers.push(answer)) / RATE - performance.now());
    const sent = performance.now();
    void call(url, { agent })
      .catch((error) => ({ status: error.code }))
      .then(({ status }) => Object.assign(answer, { status, milliseconds: performance.now() - sent }));
  }
  const result = { quickAfter: settled() ? answers.length / RATE - 11 : undefined, instances: maxInstances(red) };
  const firstDecision = red.received('decisions').find(({ payload }) => payload > 1);
  result.grewAfter = firstDecision && (firstDecision.timestamp - performance.timeOrigin - began) / 1000;
  await until(() => answers.every(({ status }) => status), 'the last answers', 90);
  agent.destroy();
  return { ...result, failed: answers.filter(({ status }) => status !== 200).length };
}

/** One request to a fleet at zero, whose boot is longer than the proxy's wait timeout. Times are seconds. */
export async function callColdService(red, options) {
  const url = await deployService(red, { ...options, fleet: { min: 0, demoBoot: 4 } });
  await red.status('allocator', /^0 ready$/);
  const began = performance.now();
  const { status } = await call(url);
  const seconds = (performance.now() - began) / 1000;
  const [booting, ready] = await red.take('events', 2);
  return { url, status, seconds, boot: (ready.timestamp - booting.timestamp) / 1000 };
}

/** A burst of jobs of 100 ms for workers at zero, with the default promise of 30 s. Times are seconds. */
export async function burstOfJobs(red, broker, rabbit, jobs) {
  const queue = `jobs-${red.child.pid}`;
  await rabbit.fill(queue, 0);
  await red.deploy([]);
  await red.deploy([
    ...monitoring(broker, queue, { wires: [['planner', 'samples']] }),
    ...deciding({ idleSeconds: 10 }),
  ]);
  await red.next('decisions');

  return rabbit.withChannel(async (channel) => {
    const began = Date.now();
    for (let job = 0; job < jobs; job++) channel.sendToQueue(queue, Buffer.from(`${job}`));
    await channel.waitForConfirms();
    const woken = await until(() => red.received('events')[0]);
    const emptied = async () => !(await channel.checkQueue(queue)).messageCount || sleep(200);
    await until(emptied, 'the queue to empty', 150);
    const longestWait = (Date.now() - began) / 1000;
    await red.status('allocator', /^0 ready$/, 120);
    return {
      wokenAfter: (woken.timestamp - began) / 1000,
      longestWait,
      zeroAfter: (Date.now() - began) / 1000,
      workers: maxInstances(red),
      left: (await channel.checkQueue(queue)).messageCount,
    };
  });
}
