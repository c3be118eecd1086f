// Memory and handles of Node-RED while both loops run: 30 simulated days, then real minutes under real load.
//   node test/checks/soak.mjs [minutes]
import { footprint, print } from '#support/bench';
import { changed, idOf, press } from '#support/experiments';
import { startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { sleep, until } from '#support/wait';

const minutes = Number(process.argv[2] ?? 20);
const [red, rabbit] = await Promise.all([startNodeRed(), startRabbit()]);

async function start(...flows) {
  await red.deploy(flows.flat());
  for (const flow of flows) await press(red, flow);
}

/** Counts a chart's messages, each of which is one sample. */
function count(RED, id) {
  const chart = RED.nodes.getNode(id);
  const receive = chart.receive.bind(chart);
  chart.samples = 0;
  chart.receive = (msg) => (chart.samples++, receive(msg));
}

try {
  const simulated = {
    fleet: { provider: 'simulated', pace: 'lockstep', max: 50 },
    proxy: { type: 'comment' },
    'cpu-monitor': { interval: 10 },
    arima: { history: 30 },
    load: { clients: 1000, duration: 86_400 },
    broker: { pace: 'lockstep' },
    consumer: { interval: 10 },
  };
  const flows = ['Elasticity/Proliot loop', 'Elasticity/Planner loop', 'Prefetch/HPA on a schedule'].map((name) =>
    changed(name, simulated),
  );
  const charts = flows.map((flow) => idOf(flow, 'chart'));
  await start(...flows);
  for (const id of charts) await red.evaluate(count, id);
  const days = (RED, ids) => Math.min(...ids.map((id) => RED.nodes.getNode(id).samples)) / 8640;
  const rows = {};
  for (const day of [5, 10, 20, 30]) {
    await until(async () => (await sleep(500), await red.evaluate(days, charts)) >= day, `day ${day}`, 1800);
    rows[`day ${day}`] = await footprint(red);
  }

  await start(
    changed('Elasticity/Proliot loop', {}),
    changed('Prefetch/HPA on a schedule', { broker: { mode: 'amqp', url: rabbit.url } }),
  );
  for (let fifth = 1; fifth <= 5; fifth++) {
    await sleep(minutes * 12_000);
    rows[`minute ${(fifth * minutes) / 5}`] = await footprint(red);
  }
  print('Memory in MB', rows);
  console.log('Errors:', red.errors());
} finally {
  await red.stop();
  await rabbit.stop();
}
