// The planner with its defaults against the HPA, KEDA and Knative, each at its best setting for each trace of a folder.
import { geometricMean, print, withLoopDelay } from '#support/bench';
import { startNodeRed } from '#support/node-red';
import { readTraces, STEP } from '#support/scaling';
import { CONTESTS, plannerResult, rivalCost, TRAINING } from '#support/scaling-contests';

/** A plant with a queue takes ten times as long to simulate, and plays this many steps of each trace. */
const QUEUEING_STEPS = (3 * 86_400) / STEP;

function compare(traces) {
  const summary = {};
  for (const [title, contest] of Object.entries(CONTESTS)) {
    const rows = Object.entries(traces).map(([name, whole]) => {
      const steps = contest.plant.workload ? whole.slice(0, QUEUEING_STEPS) : whole;
      const { cost, lostDemand } = plannerResult(contest, steps);
      const best = rivalCost(contest, steps);
      return [name, { planner: cost, 'its loss %': lostDemand, [`best ${contest.rival}`]: best, ratio: best / cost }];
    });
    print(`${title}: cost`, Object.fromEntries(rows));

    const ratioOver = (chosen) => (chosen.length ? geometricMean(chosen.map(([, { ratio }]) => ratio)) : '');
    summary[title] = {
      rival: contest.rival,
      'held out': ratioOver(rows.filter(([name]) => !TRAINING.includes(name))),
      training: ratioOver(rows.filter(([name]) => TRAINING.includes(name))),
      all: ratioOver(rows),
      worst: Math.min(...rows.map(([, { ratio }]) => ratio)),
    };
  }
  print("The best rival's cost over the planner's", summary);
}

/** Runs inside Node-RED, so that passing the input between processes is not counted. */
async function feed(RED, { points }) {
  const timestamp = (index) => 1.8e12 + index * 10_000;
  const history = Array.from({ length: points }, (_, index) => ({ timestamp: timestamp(index), value: index % 9 }));
  const fleet = { ready: 5, min: 1, max: 20, bootSeconds: 60 };
  await new Promise((resolve) => setTimeout(resolve, 100));
  globalThis.delay.reset();
  RED.nodes.getNode('planner').receive({ history, payload: 50, timestamp: timestamp(points), fleet });
}

async function timeHistory() {
  const red = await startNodeRed();
  const rows = {};
  try {
    await red.deploy([{ id: 'planner', type: 'headroom-planner', wires: [['decisions']] }]);
    for (const points of [100, 50_000, 500_000]) {
      await red.send('planner', { reset: true });
      const { result, max } = await withLoopDelay(red, async () => {
        await red.evaluate(feed, { points });
        const began = performance.now();
        await red.next('decisions', 120);
        return performance.now() - began;
      });
      rows[`${points} points`] = { 'until the next decision, ms': result, 'longest hold of the event loop, ms': max };
    }
  } finally {
    await red.stop();
  }
  print('msg.history in a deployed planner', rows);
}

if (process.argv[2]) compare(readTraces(process.argv[2]));
else console.log('Costs not compared: give a folder of CSV traces, as in npm run bench -- planner <folder>');
await timeHistory();
