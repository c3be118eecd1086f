/** Settings that nodes of several families share. */
import type { ConnectionOptions } from 'node:tls';
import type { Speed } from '../../src/lab/pace';
import { choice, number, text, type ConfigType, type Options } from './settings';

/** Node-RED's own TLS config node. */
export const tlsConfig: ConfigType<{ addTLSOptions(options: ConnectionOptions): ConnectionOptions }> = {
  type: 'tls-config',
};

export const storeSetting = text({
  label: 'Context store',
  help: 'The name of a context store in settings.js. If you enter one, the node saves its state there and not in the headroom folder.',
  placeholder: 'the headroom folder',
  advanced: true,
});

/** For a simulated fleet or broker. */
export const simulationSettings = {
  pace: choice({
    label: 'Pace',
    help: 'In lock step, simulated time advances as soon as the flow has answered the last sample.',
    choices: { timed: 'At a set speed', lockstep: 'In lock step with the loop' },
    default: 'timed',
    advanced: true,
  }),
  speed: number({
    label: 'Speed',
    help: 'How many simulated seconds pass in each real second.',
    unit: '× real time',
    default: 1,
    min: 0.01,
    when: { pace: ['timed'] },
  }),
  seed: number({
    label: 'Seed',
    help: 'The same seed gives the same noise.',
    default: 1,
    integer: true,
    min: 0,
    advanced: true,
  }),
};

export function simulationOf({ pace, speed, seed }: Options<typeof simulationSettings>): {
  speed: Speed;
  seed: number;
} {
  return { speed: pace === 'lockstep' ? pace : speed, seed };
}
