// The contests in which the planner is measured: a plant, and a rival as people run it and with every setting to choose from.
import { Keda } from '#src/scaling/keda';
import { Knative } from '#src/scaling/knative';
import { KubernetesHpa } from '#src/scaling/kubernetes';
import { plannerWith, replay } from './scaling.mjs';

/** The traces that the constants are chosen on. */
export const TRAINING = ['alibaba2018-cpu', 'nab-elb-requests', 'nasa-http', 'twitter-stream'];

export const hpa = (target, stabilization = 300) => new KubernetesHpa({ target, period: 15, stabilization });

/** An HPA that is told what the planner is: its metric goes past 100 % by offered over served. */
function informedHpa(target, stabilization) {
  const policy = hpa(target, stabilization);
  return {
    decide: (sample) =>
      policy.decide({ ...sample, cpu: (sample.cpu * sample.requests.offered) / sample.requests.served || 0 }),
  };
}

// A family is one way to run a rival: `create` takes one value from each of the `ranges`.
const WINDOWS = [0, 20, 30, 60, 120, 300, 600, 1800];
const PERCENTS = [20, 30, 40, 50, 60, 65, 70, 75, 80, 85, 90, 95, 100];
const LENGTHS = [0.5, 0.8, 1, 2, 3, 5, 7, 10, 15, 20, 30, 40, 80, 160];
const plainHpa = { create: hpa, ranges: [PERCENTS, WINDOWS] };
const toldHpa = { create: informedHpa, ranges: [PERCENTS, WINDOWS] };
const kedaOnLength = {
  create: (queueLength, stabilization) => new Keda({ queueLength, stabilization }),
  ranges: [LENGTHS, WINDOWS],
};
const kedaOnBoth = {
  create: (queueLength, stabilization, messageRate) => new Keda({ queueLength, stabilization, messageRate }),
  ranges: [LENGTHS, WINDOWS, [0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1, 1.1, 1.25]],
};
/** An instance holds 10 requests at once, and serves 50 a second. */
const knative = (metric) => (target, scaleDownDelay) => new Knative({ metric, target, scaleDownDelay });
const knatives = [
  { create: knative('concurrency'), ranges: [[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 30], WINDOWS] },
  { create: knative('rps'), ranges: [PERCENTS.map((percent) => percent / 2), WINDOWS] },
];

const onCpu = (bootSeconds, requests) => ({
  rival: 'HPA',
  usual: () => hpa(80),
  families: requests ? [plainHpa, toldHpa] : [plainHpa],
  plant: { bootSeconds, requests },
  options: { saturation: 100 },
});
const onQueue = (bootSeconds, requests) => ({
  rival: 'KEDA',
  usual: () => kedaOnLength.create(20, 300),
  families: requests ? [kedaOnLength, kedaOnBoth] : [kedaOnLength],
  plant: { workload: 'queue', capacity: 1, lateAfter: 30, bootSeconds, requests },
});
const onRequests = (bootSeconds) => ({
  rival: 'Knative',
  usual: () => knative('concurrency')(7, 0),
  families: knatives,
  plant: { workload: 'io', capacity: 50, slots: 10, lateAfter: 1, bootSeconds },
});

export const CONTESTS = {
  'CPU and requests, boot 150 s': onCpu(150, true),
  'CPU and requests, boot 20 s': onCpu(20, true),
  'CPU alone, boot 150 s': onCpu(150, false),
  'Queue, boot 10 s': onQueue(10, true),
  'Queue, boot 90 s': onQueue(90, true),
  'Backlog alone, boot 30 s': onQueue(30, false),
  'I/O, boot 10 s': onRequests(10),
  'I/O, boot 90 s': onRequests(90),
};

export const plannerResult = ({ plant, options }, steps) => replay(plannerWith(options), steps, plant);

export const usualCost = ({ plant, usual }, steps) => replay(usual(), steps, plant).cost;

/** The rival's lowest cost on these steps, with hindsight. */
export const tunedCost = ({ plant, families }, steps) =>
  Math.min(...families.map((family) => tuneFamily(family, plant, steps)));

/**
 * Tries every value of one setting after another, and then every neighbour of the best, until nothing is cheaper. Idle and
 * lost work only add up, so a run is given up once it has more of them than the best had in all.
 */
function tuneFamily({ create, ranges }, plant, steps) {
  const tried = new Set();
  let best = { waste: Infinity, at: ranges.map(({ length }) => length >> 1) };
  const attempt = (at) => {
    const values = at.map((index, setting) => ranges[setting][index]);
    if (values.includes(undefined) || tried.has(String(at))) return;
    tried.add(String(at));
    const { waste, cost } = replay(create(...values), steps, { ...plant, maxWaste: best.waste });
    if (waste < best.waste) best = { waste, cost, at };
  };
  const neighbours = ([index, ...rest]) =>
    index === undefined ? [[]] : neighbours(rest).flatMap((at) => [-1, 0, 1].map((step) => [index + step, ...at]));

  for (let before; before !== best;) {
    before = best;
    attempt(best.at);
    for (const [setting, range] of ranges.entries())
      for (const index of range.keys()) attempt(best.at.with(setting, index));
    neighbours(best.at).forEach(attempt);
  }
  return best.cost;
}
