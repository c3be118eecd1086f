/** The settings of a simulated fleet, and the fleet that they make. */
import { USUAL_BOOT_SECONDS } from '../../src/fleet/types';
import { SimulatedFleet } from '../../src/lab/simulated-fleet';
import { simulationOf, simulationSettings } from '../kit/common';
import { choice, flag, number, only, type Options } from '../kit/settings';
import { count } from './provider-settings';

export const simulated = only(
  { provider: ['simulated'] },
  {
    ...simulationSettings,
    workload: choice({
      label: 'Workload',
      help: 'What the instances do. Sample queue workers with a queue monitor.',
      choices: { cpu: 'A CPU-bound service', io: 'An I/O-bound service', queue: 'Queue workers' },
      default: 'cpu',
    }),
    capacity: number({
      label: 'Capacity',
      help: "The load, in requests or messages a second, that uses one instance fully. The default fits the Proliot paper's results.",
      unit: 'a second',
      default: 96.15,
      above: 0,
    }),
    slots: number({
      label: 'At once',
      help: 'How many jobs an instance works on at once. The duration of a job, in seconds, is this number divided by Capacity.',
      unit: 'jobs',
      default: 1,
      integer: true,
      min: 1,
      when: { workload: ['io', 'queue'] },
      advanced: true,
    }),
    lateAfter: number({
      label: 'Late after',
      help: 'A job that waits longer than this is scored as lost. A request is refused after ten times as long.',
      unit: 's',
      placeholder: '1 for a service, 30 for a queue',
      above: 0,
      when: { workload: ['io', 'queue'] },
      advanced: true,
    }),
    noise: number({
      label: 'Noise',
      help: 'The standard deviation of the load.',
      unit: '%',
      default: 2,
      min: 0,
      max: 100,
      advanced: true,
    }),
    metricDelay: number({
      label: 'Metric delay',
      help: 'How long after a measurement the monitor gets it.',
      unit: 's',
      default: 0,
      min: 0,
      advanced: true,
    }),
    initial: number({
      ...count,
      label: 'Start with',
      help: 'How many instances are ready when a run begins.',
      default: 1,
      min: 0,
      advanced: true,
    }),
    requests: flag({
      label: 'Count requests',
      help: 'Samples include the requests offered and served, as they do behind a proxy. For queue workers, they include the rates of the queue.',
      default: true,
      advanced: true,
    }),
  },
);

export function simulatedFleet(
  options: Options<typeof simulated> & { min: number; max: number; bootSeconds: number | undefined },
): SimulatedFleet {
  const { bootSeconds = USUAL_BOOT_SECONDS, noise } = options;
  return new SimulatedFleet({ ...options, ...simulationOf(options), bootSeconds, noise: noise / 100 });
}
