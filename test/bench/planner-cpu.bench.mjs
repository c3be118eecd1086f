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
const firstHours = (hours) => names.map((name) => traces[name].slice(0, (hours * 3600) / STEP));
const onAll = (loads, policy, plant) => loads.map((steps) => replay(policy(), steps, plant));
const gain = (theirs, ours) => geometricMean(ours.map(({ cost }, at) => theirs[at].cost / cost));

const contenders = (loads) => ({
  planner: onAll(loads, planner),
  'planner, CPU alone': onAll(loads, planner, { requests: false }),
  ...Object.fromEntries(TARGETS.map((target) => [`HPA ${target} %`, onAll(loads, () => hpa(target))])),
  Eliot: onAll(loads, () => eliot({ upper: 80, lower: 20 })),
});

function summary(loads, scores, ours = scores) {
  const demanded = loads.map((steps) => 20 * STEP * steps.reduce((sum, level) => sum + level));
  return {
    cost: geometricMean(scores.map(({ cost }) => cost)),
    "over the planner's": gain(scores, ours),
    'lost demand %': mean(scores.map(({ lostDemand }) => lostDemand)),
    'paid over demanded': geometricMean(scores.map(({ instanceSeconds }, at) => instanceSeconds / demanded[at])),
    'actions an hour': mean(scores.map(({ actions }, at) => actions / ((loads[at].length * STEP) / 3600))),
  };
}

function printSummaries(title, loads, results) {
  const rows = Object.entries(results).map(([name, scores]) => [name, summary(loads, scores, results.planner)]);
  print(title, Object.fromEntries(rows));
}

const whole = firstHours(Infinity);
const onWhole = contenders(whole);
const costs = (at) =>
  Object.fromEntries(
    ['planner', 'planner, CPU alone', 'HPA 80 %', 'Eliot'].map((name) => [name, onWhole[name][at].cost]),
  );
print('Cost', Object.fromEntries(names.map((name, at) => [name, costs(at)])));
printSummaries('Over whole traces', whole, onWhole);

// Proliot fits an ARIMA model at each sample, and takes nearly a hundred times as long to replay.
const opening = firstHours(12);
const onOpening = { ...contenders(opening), Proliot: onAll(opening, wholeProliot) };
printSummaries('Over their first 12 hours', opening, onOpening);

const firstDay = firstHours(24);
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
  const baseline = onAll(firstDay, () => hpa(80), plant);
  return {
    'with requests': gain(baseline, onAll(firstDay, planner, plant)),
    'CPU alone': gain(baseline, onAll(firstDay, planner, { ...plant, requests: false })),
  };
};
print(
  "HPA 80 % over the planner's cost, on other fleets, over the first day",
  Object.fromEntries(
    [{}, ...plants].map((plant) => [Object.entries(plant).flat().join(' ') || 'as above', variant(plant)]),
  ),
);

const point = (label, scores) => ({
  label,
  x: summary(opening, scores)['paid over demanded'],
  y: summary(opening, scores)['lost demand %'],
});
const file = process.env.FIGURE ?? join(tmpdir(), 'loss-against-spending.svg');
const lines = {
  'Planner, by shortfall cost': [5, 10, 20, 50, 100].map((cost) =>
    point(
      `${cost}×`,
      onAll(opening, () => planner(cost)),
    ),
  ),
  'HPA, by target': TARGETS.map((target) => point(`${target} %`, onOpening[`HPA ${target} %`])),
  Proliot: [point('', onOpening.Proliot)],
  Eliot: [point('', onOpening.Eliot)],
};
writeFileSync(file, figure(lines, { x: 'Instance-seconds paid for each one demanded', y: 'Demand lost, %' }));
console.log(`Loss against spending is drawn in ${file}`);
