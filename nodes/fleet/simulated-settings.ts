/** The settings of a simulated fleet, and the fleet that they make. */
import { USUAL_BOOT_SECONDS } from '../../src/fleet/types';
import { SimulatedFleet } from '../../src/lab/simulated-fleet';
import { simulationOf, simulationSettings } from '../kit/common';
import { flag, number, only, type Options } from '../kit/settings';
import { count } from './provider-settings';

export const simulated = only(
  { provider: ['simulated'] },
  {
    ...simulationSettings,
    capacity: number({
      label: 'Capacity',
      help: "The load that takes one instance to 100 % CPU. The default fits the Proliot paper's results.",
      unit: 'clients',
      default: 96.15,
      above: 0,
    }),
    noise: number({
      label: 'Noise',
      help: 'The standard deviation of the load.',
      unit: '%',
      default: 2,
      min: 0,
      max: 100,
    }),
    metricDelay: number({
      label: 'Metric delay',
      help: 'How late readings come.',
      unit: 's',
      default: 0,
      min: 0,
      advanced: true,
    }),
    initial: number({
      ...count,
      label: 'Start with',
      help: 'Instances ready as a run begins.',
      default: 1,
      min: 0,
      advanced: true,
    }),
    requests: flag({
      label: 'Count requests',
      help: 'Samples tell the requests offered and served, as they do behind a proxy.',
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
