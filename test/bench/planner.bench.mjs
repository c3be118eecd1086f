// The planner with its defaults against the HPA, KEDA and Knative, as people run them and fully tuned, on a folder of traces.
import { geometricMean, print, withLoopDelay } from '#support/bench';
import { startNodeRed } from '#support/node-red';
import { readTraces, STEP } from '#support/scaling';
import { CONTESTS, plannerResult, tunedCost, usualCost } from '#support/scaling-contests';

/** Tuning plays each trace about fifty times, so only its first three days count. */
const MAX_STEPS = (3 * 86_400) / STEP;

function compare(traces) {
  const summary = {};
  for (const [title, contest] of Object.entries(CONTESTS)) {
    const rows = Object.entries(traces).map(([name, whole]) => {
      const steps = whole.slice(0, MAX_STEPS);
      const { cost } = plannerResult(contest, steps);
      return [
        name,
        { planner: cost, usual: usualCost(contest, steps) / cost, tuned: tunedCost(contest, steps) / cost },
      ];
    });
    print(`${title}: the planner's cost, and ${contest.rival}'s over it`, Object.fromEntries(rows));

    const column = (name) => rows.map(([, row]) => row[name]);
    summary[title] = {
      rival: contest.rival,
      'as people run it': geometricMean(column('usual')),
      'fully tuned': geometricMean(column('tuned')),
      'worst trace': Math.min(...column('tuned')),
    };
  }
  print("The rival's cost over the planner's", summary);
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
