// The contests in which the planner is measured: a plant, and a rival with every setting that it may choose from.
import { Keda } from '#src/scaling/keda';
import { Knative } from '#src/scaling/knative';
import { KubernetesHpa } from '#src/scaling/kubernetes';
import { plannerWith, replay } from './scaling.mjs';

/** The traces that the constants are chosen on. All others are held out. */
export const TRAINING = ['alibaba2018-cpu', 'nab-elb-requests', 'nasa-http', 'twitter-stream'];

const TARGETS = [30, 40, 50, 60, 70, 75, 80, 85, 90, 95];
export const hpa = (target) => new KubernetesHpa({ target, period: 15, stabilization: 300 });

/** An HPA that is told what the planner is: its metric goes past 100 % by offered over served. */
function informedHpa(target) {
  const policy = hpa(target);
  return {
    decide: (sample) =>
      policy.decide({ ...sample, cpu: (sample.cpu * sample.requests.offered) / sample.requests.served || 0 }),
  };
}

const hpas = TARGETS.map((target) => () => hpa(target));
const informedHpas = TARGETS.map((target) => () => informedHpa(target));
const kedas = (rates) =>
  (rates.length > 1 ? [0.5, 0.8, 2, 10, 40] : [0.5, 1, 2, 5, 10, 20, 40, 80, 160]).flatMap((queueLength) =>
    rates.map((messageRate) => () => new Keda({ queueLength, messageRate })),
  );
const RATES = [undefined, 0.4, 0.6, 0.75, 0.9, 1];
/** An instance holds 10 requests at once. */
const knatives = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 30].map((target) => () => new Knative(target));

const workers = { workload: 'queue', capacity: 1, lateAfter: 30 };
const service = { workload: 'io', capacity: 50, slots: 10, lateAfter: 1 };
const onCpu = { saturation: 100 };

export const CONTESTS = {
  'CPU and requests': { rival: 'HPA', rivals: [...hpas, ...informedHpas], plant: {}, options: onCpu },
  'CPU alone': { rival: 'HPA', rivals: hpas, plant: { requests: false }, options: onCpu },
  'Queue, boot 10 s': { rival: 'KEDA', rivals: kedas(RATES), plant: { ...workers, bootSeconds: 10 } },
  'Queue, boot 90 s': { rival: 'KEDA', rivals: kedas(RATES), plant: { ...workers, bootSeconds: 90 } },
  'Backlog alone, boot 30 s': {
    rival: 'KEDA',
    rivals: kedas([undefined]),
    plant: { ...workers, bootSeconds: 30, requests: false },
  },
  'I/O, boot 10 s': { rival: 'Knative', rivals: knatives, plant: { ...service, bootSeconds: 10 } },
  'I/O, boot 90 s': { rival: 'Knative', rivals: knatives, plant: { ...service, bootSeconds: 90 } },
};

export const plannerResult = ({ plant, options }, steps) => replay(plannerWith(options), steps, plant);

/**
 * The rival's lowest cost on these steps, with hindsight. Idle and lost work only add up, so a setting is dropped once it
 * has more of them than the best had in its whole run.
 */
export function rivalCost({ plant, rivals }, steps) {
  const opening = steps.slice(0, steps.length / 20);
  const likelyBestFirst = rivals
    .map((rival) => ({ rival, cost: replay(rival(), opening, plant).cost }))
    .sort((one, other) => one.cost - other.cost);

  let best = { cost: Infinity, waste: Infinity };
  for (const { rival } of likelyBestFirst) {
    const result = replay(rival(), steps, { ...plant, mostWaste: best.waste });
    if (result.waste < best.waste) best = result;
  }
  return best.cost;
}
