// The adaptive controller's goals `rate` and `throughput`, on one private broker. ONLY=rate or ONLY=throughput runs one.
import { gainsByRule } from '#src/control/tuning/rules';
import { THESIS_RATES } from '#src/lab/simulated-consumer';
import { script } from '#support/amqp';
import { print } from '#support/bench';
import { mean } from '#support/experiments';
import { startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { requirePrograms } from '../../.tools/programs.mjs';

requirePrograms(['rabbitmq-server']);
const [red, rabbit] = await Promise.all([startNodeRed(), startRabbit()]);

/** Seconds in a sample, and samples at each setpoint. The thesis has 5 and 60, which take 25 minutes. */
const INTERVAL = Number(process.env.INTERVAL ?? 2);
const SAMPLES = Number(process.env.SAMPLES ?? 5);
const SETPOINTS = [17_000, 10_000, 20_000, 5000, 8000];
/** The mean seconds of work, which varies by half of that either way. */
const WORK = 0.023;

/**
 * Runs lanes side by side: a consumer, its work and its controller. Each of `count` results has the consumer's prefetch,
 * and the rates at which the work `began` and `ended` between two samples, by the work's own count and clock.
 * `work` is a function node's code that calls `finish(msg)`, and `control(id)` gives the nodes that a sample goes through.
 * A queue is filled for its lane's `rate`.
 */
async function runLanes(lanes, interval, count, usualRate) {
  const flow = [
    { id: 'broker', type: 'headroom-broker', url: rabbit.url },
    { id: 'ack', type: 'headroom-ack', wires: [] },
  ];
  for (const [lane, { work, prefetch, rate = usualRate, control = () => [] }] of lanes.entries()) {
    const id = (name) => `${name}-${lane}`;
    await rabbit.fill(id('queue'), Math.ceil(rate * interval * (count + 2)));
    const counts = `const counts = flow.get('${id('counts')}') ?? { began: 0, ended: 0, since: Date.now() };
      flow.set('${id('counts')}', counts);`;
    const counted = `${counts} counts.began++; const finish = (job) => { counts.ended++; node.send(job); }; ${work}`;
    const meter = `${counts} const seconds = (Date.now() - counts.since) / 1000;
      node.send({ began: counts.began / seconds, ended: counts.ended / seconds, prefetch: msg.consumer.prefetch });
      Object.assign(counts, { began: 0, ended: 0, since: Date.now() });`;
    const nodes = control(id);
    const wires = [[id('work')], [id('meter'), ...nodes.slice(0, 1).map((node) => node.id)]];
    flow.push(
      {
        id: id('consumer'),
        type: 'headroom-consumer',
        broker: 'broker',
        queue: id('queue'),
        interval,
        prefetch,
        wires,
      },
      { ...script(id('work'), counted, ['ack']), initialize: "flow.set('began', Date.now());" },
      script(id('meter'), meter, [id('results')]),
      ...nodes,
    );
  }
  await red.deploy(flow);
  const results = await Promise.all(lanes.map((_, lane) => red.take(`results-${lane}`, count, 60 + count * interval)));
  await red.deploy([]);
  return results;
}

const meanOf = (results, key) => mean(results.map((result) => result[key]));

/** The thesis's setpoints keep their place between the rates at prefetch 1 and 10. */
function scaled(setpoint, [low, high]) {
  const [thesisLow, thesisHigh] = [THESIS_RATES[0], THESIS_RATES[9]];
  const share = (setpoint - thesisLow) / (thesisHigh - thesisLow);
  return Math.round(share < 0 ? (setpoint * low) / thesisLow : low + share * (high - low));
}

async function rateGoal() {
  const work = `setTimeout(finish, ${1000 * WORK} * (0.5 + Math.random()), msg);`;
  const fixed = await runLanes(
    [1, 10].map((prefetch) => ({ work, prefetch })),
    1,
    5,
    10 / WORK,
  );
  const range = fixed.map((results) => meanOf(results.slice(1), 'ended'));
  const setpoints = SETPOINTS.map((setpoint) => scaled(setpoint, range));
  const gain = (range[1] - range[0]) / 9;
  const controllers = {
    adaptive: { type: 'headroom-adaptive', setpoint: setpoints[0] },
    HPA: { type: 'headroom-hpa' },
    'PID, AMIGO': { type: 'headroom-pid', ...gainsByRule('amigo', 'pid', gain) },
    'PID, Cohen-Coon': { type: 'headroom-pid', ...gainsByRule('cohen-coon', 'pid', gain) },
  };
  const entries = [10, 100].flatMap((max) => Object.entries(controllers).map(([name, node]) => ({ name, node, max })));
  const lanes = entries.map(({ node, max }) => ({
    work,
    control: (id) => [
      {
        id: id('schedule'),
        type: 'headroom-schedule',
        setpoints,
        samples: SAMPLES,
        ahead: true,
        wires: [[id('law')], []],
      },
      { id: id('law'), ...node, max, wires: [[id('consumer')]] },
    ],
  }));
  // A cap is fair only if the setpoints lie within it, so one more lane shows what it allows during the run itself.
  const atCap = { work, prefetch: 10, rate: 10 / WORK };
  const runs = await runLanes([...lanes, atCap], INTERVAL, 5 * SAMPLES, 1.2 * mean(setpoints));
  const reachable = runs.at(-1).map((result) => result.ended);
  const outOfReach = reachable.filter((rate, at) => at >= 2 && rate < setpoints[Math.floor(at / SAMPLES)]).length;

  // The first two samples are left out, since the others start from prefetch 1 and adaptive from its setpoint.
  const rmse = (results, key) =>
    Math.sqrt(mean(results.map((result, at) => (result[key] - setpoints[Math.floor(at / SAMPLES)]) ** 2).slice(2)));
  const rows = entries.map(({ name, max }, lane) => {
    const ours = runs[entries.findIndex((entry) => entry.max === max)];
    const [began, ended] = ['began', 'ended'].map((key) => rmse(runs[lane], key));
    const row = {
      'RMSE where work begins': began,
      'times adaptive, begins': began / rmse(ours, 'began'),
      'RMSE where it ends': ended,
      'times adaptive, ends': ended / rmse(ours, 'ended'),
      'mean prefetch': meanOf(runs[lane], 'prefetch'),
    };
    return [`${name}, prefetch up to ${max}`, row];
  });
  print(`Goal rate, in messages/s, on setpoints ${setpoints.join(', ')}`, Object.fromEntries(rows));
  console.log(`Prefetch 10 gave ${Math.round(range[1])}/s before the run, and ${Math.round(mean(reachable))}/s in it.`);
  if (outOfReach) {
    console.log(
      `Repeat this on a quiet machine: in ${outOfReach} samples the setpoint was out of any controller's reach.`,
    );
  }
}

/** Services of so many places that each take 20 ms, whose number changes midway. */
async function throughputGoal(...changes) {
  const [count, interval] = [80, 0.5];
  const lanes = changes.flatMap(([from, to]) => {
    const work = `const pool = (context.pool ??= { busy: 0, waiting: [] });
      const serve = () => {
        const places = Date.now() - flow.get('began') > ${count * interval * 500} ? ${to} : ${from};
        while (pool.busy < places && pool.waiting.length) {
          const job = pool.waiting.shift();
          pool.busy++;
          setTimeout(() => { pool.busy--; finish(job); serve(); }, 20);
        }
      };
      pool.waiting.push(msg);
      serve();`;
    const control = (id) => [
      { id: id('law'), type: 'headroom-adaptive', goal: 'throughput', wires: [[id('consumer')]] },
    ];
    return [
      { work, control },
      { work, prefetch: 2 * Math.max(from, to) },
    ];
  });
  const runs = await runLanes(lanes, interval, count, 1000);
  const rows = changes.flatMap((places, change) =>
    ['before', 'after'].map((when, half) => {
      const from = (half * count) / 2;
      const [ours, ample] = runs.slice(2 * change).map((results) => results.slice(from + 25, from + count / 2 - 1));
      const row = {
        places: places[half],
        "share of an ample prefetch's rate": meanOf(ours, 'ended') / meanOf(ample, 'ended'),
        'mean prefetch': meanOf(ours, 'prefetch'),
      };
      return [`${places.join(' → ')}, ${when}`, row];
    }),
  );
  print('Goal throughput, from the 26th sample of each half', Object.fromEntries(rows));
}

try {
  if (process.env.ONLY !== 'throughput') await rateGoal();
  if (process.env.ONLY !== 'rate') await throughputGoal([6, 24], [30, 8]);
} finally {
  await red.stop();
  await rabbit.stop();
}
