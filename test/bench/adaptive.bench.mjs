// The adaptive controller against the thesis's 21, and against fixed prefetches, on one private broker.
// It takes 20 minutes; ONLY=throughput, or ONLY=<a kind of work>, runs one part.
import { gainsByRule } from '#src/control/tuning/rules';
import { designForPrefetch } from '#src/control/tuning/prefetch-design';
import { THESIS_RATES } from '#src/lab/simulated-consumer';
import { script } from '#support/amqp';
import { print } from '#support/bench';
import { mean } from '#support/experiments';
import { startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { thesisControllers } from '#support/thesis-controllers';
import { requirePrograms } from '../../.tools/programs.mjs';

requirePrograms(['rabbitmq-server']);
const [red, rabbit] = await Promise.all([startNodeRed(), startRabbit()]);

/** Seconds in a sample, and samples at each setpoint. The thesis has 5 and 60, which would take a day and a half. */
const INTERVAL = Number(process.env.INTERVAL ?? 1);
const SAMPLES = Number(process.env.SAMPLES ?? 10);
const SETPOINTS = [17_000, 10_000, 20_000, 5000, 8000];
const wait = (milliseconds) => `setTimeout(() => node.send(msg), ${milliseconds});`;
const MIDWAY = 2.5 * SAMPLES * INTERVAL * 1000;
/** Work that waits leaves the processor free, so its runs go side by side, each on a queue of its own. */
const WORK = {
  instant: { together: 1, interval: INTERVAL / 4 },
  '2 ms': { func: wait(2), together: 6, interval: INTERVAL / 2 },
  '50 ms ± 25': { func: wait('25 + 50 * Math.random()'), together: 23, interval: 2 * INTERVAL },
  '20 ms, then 40': {
    func: wait(`Date.now() - flow.get('began') > ${2 * MIDWAY} ? 40 : 20`),
    together: 23,
    interval: 2 * INTERVAL,
  },
};

/** Deploys one consumer for each lane, with its work, and returns each lane's samples once there are `count`. */
async function runLanes(lanes, { func, interval }, count, rate) {
  const flow = [
    { id: 'broker', type: 'headroom-broker', url: rabbit.url },
    { id: 'ack', type: 'headroom-ack', wires: [] },
  ];
  for (const [lane, { consumer, nodes = () => [], before }] of lanes.entries()) {
    const id = (name) => `${name}-${lane}`;
    const missing = Math.ceil(rate * interval * (count + 2)) + 2000 - (await rabbit.ready(id('queue')).catch(() => 0));
    await rabbit.fill(id('queue'), missing);
    const work = func ? id('work') : 'ack';
    const wires = [[before ? id('before') : work], [id('samples'), ...(nodes(id).length ? [nodes(id)[0].id] : [])]];
    flow.push({
      id: id('consumer'),
      type: 'headroom-consumer',
      broker: 'broker',
      queue: id('queue'),
      interval,
      ...consumer,
      wires,
    });
    flow.push(...nodes(id));
    if (func) flow.push({ ...script(id('work'), func, ['ack']), initialize: "flow.set('began', Date.now());" });
    if (before) flow.push(...before(id, work));
  }
  await red.deploy(flow);
  const samples = await Promise.all(lanes.map((_, lane) => red.take(`samples-${lane}`, count, 60 + count * interval)));
  await red.deploy([]);
  return samples;
}

async function inGroups(lanes, work, count, rate) {
  const samples = [];
  for (let from = 0; from < lanes.length; from += work.together) {
    samples.push(...(await runLanes(lanes.slice(from, from + work.together), work, count, rate)));
  }
  return samples;
}
const rateOf = (samples) => mean(samples.slice(1).map(({ payload }) => payload));

async function rateGoal(work) {
  const fixed = THESIS_RATES.map((_, index) => ({ consumer: { prefetch: index + 1 } }));
  const rates = (await inGroups(fixed, work, 6, work.func ? 6000 : 90_000)).map(rateOf);
  const scale = (rates[9] - rates[0]) / (THESIS_RATES[9] - THESIS_RATES[0]);
  const scaled = (rate) =>
    rate < THESIS_RATES[0] ? (rate * rates[0]) / THESIS_RATES[0] : rates[0] + (rate - THESIS_RATES[0]) * scale;
  const setpoints = SETPOINTS.map((rate) => Math.round(scaled(rate)));
  const gains = Object.fromEntries(
    ['amigo', 'cohen-coon', 'ziegler-nichols'].map((rule) => [rule, gainsByRule(rule, 'pid', rates[1] - rates[0])]),
  );
  gains['root-locus'] = designForPrefetch(
    rates.map((rate) => ({ rates: [rate] })),
    'root-locus',
    'pid',
  ).gains;

  const schedule = (id, to) => ({
    id: id('schedule'),
    type: 'headroom-schedule',
    setpoints,
    samples: SAMPLES,
    ahead: true,
    wires: [[id(to)], []],
  });
  const controlled = (node) => ({
    nodes: (id) => [schedule(id, 'controller'), { ...node, id: id('controller'), wires: [[id('consumer')]] }],
  });
  const delay = {
    type: 'delay',
    pauseType: 'rate',
    rate: setpoints[0],
    nbRateUnits: 1,
    rateUnits: 'second',
    allowrate: true,
  };
  const lanes = {
    ...Object.fromEntries(
      Object.entries(thesisControllers(gains, scale)).map(([name, node]) => [name, controlled(node)]),
    ),
    adaptive: controlled({ type: 'headroom-adaptive' }),
    delay: {
      consumer: { prefetch: 1000 },
      before: (id, work) => [
        script(id('before'), `msg.rate = flow.get('gap') ?? ${1000 / setpoints[0]}; return msg;`, [id('delay')]),
        { id: id('delay'), ...delay, wires: [[work]] },
      ],
      nodes: (id) => [schedule(id, 'rate'), script(id('rate'), "flow.set('gap', 1000 / msg.setpoint);", [])],
    },
  };
  const runs = await inGroups(Object.values(lanes), work, 5 * SAMPLES, 1.3 * rates[9]);
  const scores = Object.keys(lanes).map((name, lane) => {
    const errors = runs[lane]
      .map(({ payload }, index) => (payload - setpoints[Math.floor(index / SAMPLES)]) ** 2)
      .slice(1);
    return { name, rmse: Math.sqrt(mean(errors)), unacked: mean(runs[lane].map(({ consumer }) => consumer.prefetch)) };
  });
  const [adaptive, delayed] = scores.splice(-2);
  const [best] = scores.sort((a, b) => a.rmse - b.rmse);
  return {
    'best of 21': best.name,
    'its RMSE': best.rmse,
    adaptive: adaptive.rmse,
    ratio: best.rmse / adaptive.rmse,
    unacked: adaptive.unacked,
    'delay node': delayed.rmse,
    'its unacked': delayed.unacked,
  };
}

/** A service of so many places that each take 20 ms, whose number changes midway. */
async function throughputGoal(from, to) {
  const [count, interval] = [120, 0.5];
  const func = `const pool = (context.pool ??= { busy: 0, waiting: [] });
    const serve = () => {
      const places = Date.now() - flow.get('began') > ${count * interval * 500} ? ${to} : ${from};
      while (pool.busy < places && pool.waiting.length) {
        const job = pool.waiting.shift();
        pool.busy++;
        setTimeout(() => { pool.busy--; node.send(job); serve(); }, 20);
      }
    };
    pool.waiting.push(msg);
    serve();`;
  const prefetches = [...new Set([from, to].flatMap((places) => [places, places + 1, 2 * places]))].sort(
    (a, b) => a - b,
  );
  const seeking = {
    nodes: (id) => [{ id: id('controller'), type: 'headroom-adaptive', goal: 'throughput', wires: [[id('consumer')]] }],
  };
  const lanes = [seeking, ...prefetches.map((prefetch) => ({ consumer: { prefetch } }))];
  const [ours, ...fixed] = await runLanes(lanes, { func, interval }, count, 50 * Math.max(from, to));
  const compare = (places, start) => {
    const settled = (samples) => samples.slice(start + 25, start + 59);
    const rates = fixed.map((samples) => rateOf(settled(samples)));
    const best = Math.max(...rates);
    const row = { places, 'best fixed rate': best };
    return {
      ...row,
      'share of that rate': rateOf(settled(ours)) / best,
      'mean prefetch': mean(settled(ours).map(({ consumer }) => consumer.prefetch)),
    };
  };
  return { [`${from} → ${to}, before`]: compare(from, 0), [`${from} → ${to}, after`]: compare(to, count / 2) };
}

const chosen = (name) => (process.env.ONLY ?? name) === name;

try {
  if (chosen('throughput'))
    print('Goal throughput, from the 26th sample of each half', {
      ...(await throughputGoal(6, 24)),
      ...(await throughputGoal(30, 8)),
    });
  const rows = {};
  for (const [name, work] of Object.entries(WORK)) if (chosen(name)) rows[name] = await rateGoal(work);
  print('Goal rate: RMSE in messages/s, and the mean prefetch that is held unacked', rows);
} finally {
  await red.stop();
  await rabbit.stop();
}
