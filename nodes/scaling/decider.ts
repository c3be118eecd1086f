import { onCpuReadings } from '../../src/scaling/cpu-policy';
import { Keda } from '../../src/scaling/keda';
import { Knative } from '../../src/scaling/knative';
import { KubernetesHpa } from '../../src/scaling/kubernetes';
import type { Policy } from '../../src/scaling/sample';
import { eliot, proliot } from '../../src/scaling/thresholds';
import { defineNode } from '../kit/define';
import { choice, number, only, type Options } from '../kit/settings';
import { decideWith } from './policy';

const percent = { unit: '% CPU', min: 0 };

const settings = {
  policy: choice({
    label: 'Policy',
    help: 'Proliot needs an arima and an aging node before it.',
    choices: {
      proliot: 'Proliot: on the forecast',
      eliot: 'Eliot: on the CPU now',
      kubernetes: "Kubernetes' HPA",
      keda: 'KEDA: on a queue',
      knative: 'Knative: on requests in flight',
    },
    default: 'proliot',
  }),
  upper: number({
    label: 'Upper',
    help: "An instance is added when the CPU is above this level. For Kubernetes' HPA, this is the target CPU.",
    unit: '% CPU',
    default: 80,
    above: 0,
    when: { policy: ['proliot', 'eliot', 'kubernetes'] },
  }),
  lower: number({
    ...percent,
    label: 'Lower',
    help: 'An instance is removed when the CPU is below this level.',
    default: 20,
    below: 'upper',
    when: { policy: ['proliot', 'eliot'] },
  }),
  ...only(
    { policy: ['proliot'] },
    {
      emergencyUpper: number({
        ...percent,
        label: 'Warm-up upper',
        help: 'The node uses this level instead of Upper while there is no forecast.',
        default: 90,
      }),
      emergencyLower: number({
        ...percent,
        label: 'Warm-up lower',
        help: 'The node uses this level instead of Lower while there is no forecast.',
        default: 10,
        below: 'emergencyUpper',
      }),
    },
  ),
  period: number({
    label: 'Decide every',
    help: 'The time between two decisions of the HPA. Kubernetes calls it the sync period.',
    unit: 's',
    default: 15,
    min: 0,
    advanced: true,
    when: { policy: ['kubernetes'] },
  }),
  stabilization: number({
    label: 'Stabilization',
    help: 'The fleet shrinks only to the highest count that was asked for in this time.',
    unit: 's',
    default: 300,
    min: 0,
    advanced: true,
    when: { policy: ['kubernetes', 'keda'] },
  }),
  ...only(
    { policy: ['keda'] },
    {
      queueLength: number({
        label: 'Queue length',
        help: 'The node asks for one worker for this many messages. It counts both ready and unacked messages.',
        unit: 'messages',
        default: 20,
        above: 0,
      }),
      messageRate: number({
        label: 'Message rate',
        help: 'If you set this, the node also asks for enough workers that each gets at most this rate of new messages.',
        unit: 'a second',
        placeholder: 'none',
        above: 0,
      }),
    },
  ),
  concurrency: number({
    label: 'Concurrency',
    help: 'The node asks for one instance for this many requests in flight. Knative uses 70 % of the requests that an instance can hold.',
    unit: 'requests',
    default: 70,
    above: 0,
    when: { policy: ['knative'] },
  }),
  ...only(
    { policy: ['knative'] },
    {
      requestRate: number({
        label: 'Request rate',
        help: "If you set this, the node aims at this many requests a second for each instance, and ignores Concurrency. This is Knative's rps metric.",
        unit: 'a second',
        placeholder: 'none',
        above: 0,
        advanced: true,
      }),
      scaleDownDelay: number({
        label: 'Scale-down delay',
        help: 'The fleet shrinks only to the highest count that was asked for in this time.',
        unit: 's',
        default: 0,
        min: 0,
        advanced: true,
      }),
    },
  ),
};

export const decider = defineNode({
  type: 'headroom-decider',
  summary:
    "Decides how many instances a fleet should have, by the Proliot paper's rules or by those of Kubernetes, KEDA or Knative.",
  input: 'a fleet sample',
  outputs: ['a decision'],
  help: ['policy', 'decider'],
  labelledBy: 'policy',
  settings,
  start(options, host) {
    let policy = policyOf(options);
    return decideWith({ current: () => policy, reset: () => void (policy = policyOf(options)) }, host);
  },
});

/** Decisions on the CPU carry the thresholds, for the chart. */
function policyOf(options: Options<typeof settings>): Policy {
  const { policy: name, upper, lower, emergencyUpper, emergencyLower } = options;
  if (name === 'keda') return new Keda(options);
  if (name === 'knative') {
    const { requestRate, concurrency, scaleDownDelay } = options;
    return new Knative({
      metric: requestRate ? 'rps' : 'concurrency',
      target: requestRate ?? concurrency,
      scaleDownDelay,
    });
  }
  const onCpu = {
    proliot: () => proliot(options, { upper: emergencyUpper, lower: emergencyLower }),
    eliot: () => eliot(options),
    kubernetes: () => new KubernetesHpa({ ...options, target: upper }),
  }[name]();
  const policy = onCpuReadings(onCpu);
  return {
    decide(sample, msg) {
      const result = policy.decide(sample, msg);
      Object.assign(result.decision, name === 'kubernetes' ? { upper } : { upper, lower });
      return result;
    },
  };
}
