/** The nine controllers of the prefetch thesis. Each is a law from `src/control/`, its settings, and a help text. */
import { astar } from '../../src/control/astar';
import { hpa } from '../../src/control/hpa';
import { onOff, onOffDeadzone, onOffHysteresis } from '../../src/control/onoff';
import { pid, pidDeadzone, pidErrorSquare, pidIncremental } from '../../src/control/pid';
import { perSample, perSecond, type TermsOf } from '../../src/control/pid-terms';
import { choice, flag, number, type Options } from '../kit/settings';
import { defineController } from './controller';

const bandField = { label: 'Band', help: 'How far to either side of the setpoint counts as on target.', min: 0 };
const band = number({ ...bandField, placeholder: '5 % of the setpoint' });

const gains = {
  timeBase: choice({
    label: 'Gains are in',
    help: 'In seconds, the rate of the samples does not matter, and a new setpoint does not kick the derivative.',
    choices: { seconds: 'Seconds, for a real plant', samples: 'Samples, as in the thesis' },
    default: 'samples',
    initial: 'seconds',
  }),
  kp: number({ label: 'Kp', help: 'Output for each unit of error.', default: 0 }),
  ki: number({ label: 'Ki', help: 'Output added in each second or sample, for each unit of error.', default: 0 }),
  kd: number({ label: 'Kd', help: 'Output for each unit of change in a second or sample.', default: 0 }),
  setpointWeight: number({
    label: 'Setpoint weight',
    help: 'The share of a change of the setpoint that Kp acts on. At 0 the output does not step at all.',
    default: 1,
    min: 0,
    max: 1,
    when: { timeBase: ['seconds'] },
    advanced: true,
  }),
};

function termsOf({ timeBase, setpointWeight }: Options<typeof gains>): TermsOf {
  return timeBase === 'seconds' ? perSecond(setpointWeight) : perSample;
}

const antiWindup = flag({
  label: 'Anti-windup',
  help: 'Stops the integral from growing while the output is at a limit.',
  default: true,
  advanced: true,
});

export const controllers = [
  defineController({
    name: 'onoff',
    summary: 'Switches to its highest output below the setpoint, and to its lowest above it.',
    settings: {},
    law: () => onOff,
  }),
  defineController({
    name: 'onoff-deadzone',
    summary: 'An On/Off controller that rests at its lowest output near the setpoint.',
    settings: { band },
    law: ({ band }) => onOffDeadzone(band),
  }),
  defineController({
    name: 'onoff-hysteresis',
    summary: 'An On/Off controller that keeps its output near the setpoint, as a thermostat does.',
    settings: { band },
    law: ({ band }) => onOffHysteresis(band),
  }),
  defineController({
    name: 'pid',
    summary: 'Sets its output from the error, the sum of the errors, and the change of the error.',
    settings: { ...gains, antiWindup },
    law: (options) => pid(options.antiWindup, termsOf(options)),
  }),
  defineController({
    name: 'pid-deadzone',
    summary: 'A PID controller that keeps its output near the setpoint.',
    settings: { ...gains, band, antiWindup },
    law: (options) => pidDeadzone(options.antiWindup, options.band, termsOf(options)),
  }),
  defineController({
    name: 'pid-error-square',
    summary: 'A PID controller that pushes harder the further it is from the setpoint.',
    settings: { ...gains, antiWindup },
    law: (options) => pidErrorSquare(options.antiWindup, termsOf(options)),
  }),
  defineController({
    name: 'pid-incremental',
    summary: 'A PID controller that computes the change of its output.',
    settings: gains,
    law: (options) => pidIncremental(termsOf(options)),
  }),
  defineController({
    name: 'astar',
    summary: 'Steps its output by one while the measurement nears the setpoint, and doubles or halves it otherwise.',
    settings: {
      band: number({ ...bandField, default: 0 }),
      shutoff: number({
        label: 'Shutoff',
        help: 'At or below this measurement the output drops to its lowest.',
        placeholder: 'none',
        advanced: true,
      }),
    },
    forConsumer: true,
    law: ({ band, shutoff }) => astar(band, shutoff),
  }),
  defineController({
    name: 'hpa',
    summary: "Scales its output by setpoint over measurement, as Kubernetes' Horizontal Pod Autoscaler does.",
    settings: {},
    forConsumer: true,
    law: () => hpa,
  }),
];
