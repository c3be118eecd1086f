// The planner on CPU-bound fleets of many kinds, against the HPA at fixed targets and the paper's two managers, on a folder of traces. FIGURE names an SVG to draw.
import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { eliot } from '#src/scaling/thresholds';
import { geometricMean, print } from '#support/bench';
import { mean } from '#support/experiments';
import { figure } from '#support/figure';
import { plannerWith, readTraces, replay, STEP, wholeProliot } from '#support/scaling';
import { hpa } from '#support/scaling-contests';

if (!process.argv[2]) {
  console.log('Not run: give a folder of CSV traces, as in npm run bench -- planner-cpu <folder>');
  process.exit();
}
const traces = readTraces(process.argv[2]);
const names = Object.keys(traces);
const TARGETS = [50, 60, 70, 80, 90];

const planner = (shortfallCost = 20) => plannerWith({ saturation: 100, shortfallCost });
const onAll = (policy, plant) => names.map((name) => replay(policy(), traces[name], plant));
const gain = (theirs, ours) => geometricMean(ours.map(({ cost }, at) => theirs[at].cost / cost));

const began = performance.now();
const results = { planner: onAll(planner) };
const decisions = Object.values(traces).reduce((sum, { length }) => sum + length, 0);
console.log(
  `A decision takes ${((1000 * (performance.now() - began)) / decisions).toFixed(1)} µs, with its step of the model.`,
);
results['planner, CPU alone'] = onAll(planner, { requests: false });
for (const target of TARGETS) results[`HPA ${target} %`] = onAll(() => hpa(target));
results.Proliot = onAll(wholeProliot);
results.Eliot = onAll(() => eliot({ upper: 80, lower: 20 }));

const costs = (at) => ({
  ...Object.fromEntries(
    ['planner', 'planner, CPU alone', 'HPA 80 %', 'Proliot', 'Eliot'].map((name) => [name, results[name][at].cost]),
  ),
});
print('Cost', Object.fromEntries(names.map((name, at) => [name, costs(at)])));

const demanded = names.map((name) => 20 * STEP * traces[name].reduce((sum, level) => sum + level));
const summary = (scores) => ({
  cost: geometricMean(scores.map(({ cost }) => cost)),
  "over the planner's": gain(scores, results.planner),
  'lost demand %': mean(scores.map(({ lostDemand }) => lostDemand)),
  'paid over demanded': geometricMean(scores.map(({ instanceSeconds }, at) => instanceSeconds / demanded[at])),
  'actions an hour': mean(scores.map(({ actions }, at) => actions / ((traces[names[at]].length * STEP) / 3600))),
});
print('Over all traces', Object.fromEntries(Object.entries(results).map(([name, scores]) => [name, summary(scores)])));

const plants = [
  { size: 3 },
  { size: 8 },
  { size: 60 },
  { bootSeconds: 30 },
  { bootSeconds: 300 },
  { metricDelay: 30 },
  { metricDelay: 60 },
  { seed: 2 },
];
const variant = (plant) => {
  const baseline = onAll(() => hpa(80), plant);
  return {
    'with requests': gain(baseline, onAll(planner, plant)),
    'CPU alone': gain(baseline, onAll(planner, { ...plant, requests: false })),
  };
};
print(
  "HPA 80 % over the planner's cost, on other fleets",
  Object.fromEntries(
    [{}, ...plants].map((plant) => [Object.entries(plant).flat().join(' ') || 'as above', variant(plant)]),
  ),
);

const point = (label, scores) => ({
  label,
  x: summary(scores)['paid over demanded'],
  y: summary(scores)['lost demand %'],
});
const file = process.env.FIGURE ?? join(tmpdir(), 'loss-against-spending.svg');
const lines = {
  'Planner, by shortfall cost': [5, 10, 20, 50, 100].map((cost) =>
    point(
      `${cost}×`,
      onAll(() => planner(cost)),
    ),
  ),
  'HPA, by target': TARGETS.map((target) => point(`${target} %`, results[`HPA ${target} %`])),
  Proliot: [point('', results.Proliot)],
  Eliot: [point('', results.Eliot)],
};
writeFileSync(file, figure(lines, { x: 'Instance-seconds paid for each one demanded', y: 'Demand lost, %' }));
console.log(`Loss against spending is drawn in ${file}`);
