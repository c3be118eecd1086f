// node test/checks/planner-search.mjs <folder of traces> [passes]: the search that chose src/planner/constants.ts.
// It varies one constant at a time on the first three days of the training traces. Build first. A pass takes about ten minutes.
import { TUNED } from '#src/planner/constants';
import { geometricMean } from '#support/bench';
import { readTraces, STEP } from '#support/scaling';
import { CONTESTS, plannerResult, TRAINING } from '#support/scaling-contests';

const MIN_SAVING = 0.005;
const FACTOR = 1.6;
/** Each group of constants, and the contests that it bears on. */
const GROUPS = {
  deadline: /Queue|Backlog/,
  newsvendor: /CPU and|I\/O, boot 10/,
};
/**
 * Bounds that cost on smooth simulated traces would not keep: real jobs come one by one, real instances are not free to
 * start and stop, and a queue that is planned to the last second of its promise breaks it.
 */
const BOUNDS = {
  promiseShare: [0.4, 0.8],
  slowBootPromiseShare: [0.4, 0.8],
  margin: [1.02, 1.2],
  addAbove: [1.2, 5],
  removeBelow: [0.1, 1],
  lateShare: [0, 1],
};

const [folder, passes = 2] = process.argv.slice(2);
if (!folder) throw new Error('Give a folder of CSV traces');
const all = readTraces(folder);
const missing = TRAINING.filter((name) => !all[name]);
if (missing.length) throw new Error(`${folder} lacks the training traces ${missing.join(', ')}`);
const traces = TRAINING.map((name) => all[name].slice(0, (3 * 86_400) / STEP));

function costOf(pattern) {
  const contests = Object.entries(CONTESTS).filter(([name]) => pattern.test(name));
  return geometricMean(contests.flatMap(([, contest]) => traces.map((steps) => plannerResult(contest, steps).cost)));
}

/** Moves one constant for as long as that saves, and returns the cost that it ends at. */
function improve(constants, name, pattern, cost) {
  const [lowest, highest] = BOUNDS[name] ?? [0, Infinity];
  const origin = name === 'margin' ? 1 : 0;
  for (const factor of [FACTOR, 1 / FACTOR]) {
    const start = constants[name];
    for (;;) {
      const kept = constants[name];
      const moved = origin + Number(((kept - origin) * factor).toPrecision(2));
      constants[name] = Math.min(highest, Math.max(lowest, moved));
      const tried = constants[name] === kept ? cost : costOf(pattern);
      if (tried > cost * (1 - MIN_SAVING)) {
        constants[name] = kept;
        break;
      }
      console.log(`${name} ${kept} → ${constants[name]}: cost ${cost.toFixed(4)} → ${tried.toFixed(4)}`);
      cost = tried;
    }
    if (constants[name] !== start) break;
  }
  return cost;
}

for (let pass = 0; pass < Number(passes); pass++) {
  for (const [group, pattern] of Object.entries(GROUPS)) {
    let cost = costOf(pattern);
    for (const name of Object.keys(TUNED[group])) cost = improve(TUNED[group], name, pattern, cost);
  }
}
console.log(TUNED);
