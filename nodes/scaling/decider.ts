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
    choices: { proliot: 'Proliot: on the forecast', eliot: 'Eliot: on the CPU now', kubernetes: "Kubernetes' HPA" },
    default: 'proliot',
  }),
  upper: number({
    label: 'Upper',
    help: "Add an instance above this. For Kubernetes' HPA, its target.",
    unit: '% CPU',
    default: 80,
    above: 0,
  }),
  lower: number({
    ...percent,
    label: 'Lower',
    help: 'Remove an instance below this.',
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
        help: 'Takes the place of Upper while there is no forecast.',
        default: 90,
      }),
      emergencyLower: number({
        ...percent,
        label: 'Warm-up lower',
        help: 'Takes the place of Lower while there is no forecast.',
        default: 10,
        below: 'emergencyUpper',
      }),
    },
  ),
  ...only(
    { policy: ['kubernetes'] },
    {
      period: number({
        label: 'Decide every',
        help: "The HPA's sync period.",
        unit: 's',
        default: 15,
        min: 0,
        advanced: true,
      }),
      stabilization: number({
        label: 'Stabilization',
        help: 'The highest request of this long applies.',
        unit: 's',
        default: 300,
        min: 0,
        advanced: true,
      }),
    },
  ),
};

export const decider = defineNode({
  type: 'headroom-decider',
  summary: "Decides how many instances a fleet should have, by the Proliot paper's rules or by Kubernetes'.",
  input: 'a fleet sample',
  outputs: ['a decision'],
  help: ['policy', 'decider'],
  labelledBy: 'policy',
  settings,
  start(options, host) {
    let policy = policyOf(options);
    return { input: decideWith({ current: () => policy, reset: () => void (policy = policyOf(options)) }, host) };
  },
});

/** Its decisions carry the thresholds, for the chart. */
function policyOf(options: Options<typeof settings>): Policy {
  const { policy: name, upper, lower, emergencyUpper, emergencyLower } = options;
  const policy = {
    proliot: () => proliot(options, { upper: emergencyUpper, lower: emergencyLower }),
    eliot: () => eliot(options),
    kubernetes: () => new KubernetesHpa({ ...options, target: upper }),
  }[name]();
  return {
    decide(sample, msg) {
      const verdict = policy.decide(sample, msg);
      Object.assign(verdict.decision, name === 'kubernetes' ? { upper } : { upper, lower });
      return verdict;
    },
  };
}
