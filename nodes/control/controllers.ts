/** The nine controllers of the prefetch thesis. Each is a law from `src/control/`, its settings, and a help text. */
import { astar } from '../../src/control/astar';
import { hpa } from '../../src/control/hpa';
import { onOff, onOffDeadzone, onOffHysteresis } from '../../src/control/onoff';
import { pid, pidDeadzone, pidErrorSquare, pidIncremental } from '../../src/control/pid';
import { perSample, perSecond, type TermsOf } from '../../src/control/pid-terms';
import { choice, flag, number, type Options } from '../kit/settings';
import { defineController } from './controller';

const bandField = {
  label: 'Band',
  help: 'A reading that is within this distance of the setpoint counts as close enough.',
  min: 0,
};
const band = number({ ...bandField, placeholder: '5 % of the setpoint' });

const gains = {
  timeBase: choice({
    label: 'Gains are in',
    help: 'Gains in seconds work at any sample rate. Gains in samples are right for one sampling interval only.',
    choices: { seconds: 'Seconds, for a real process', samples: 'Samples, as in the thesis' },
    default: 'samples',
    initial: 'seconds',
    advanced: true,
  }),
  kp: number({
    label: 'Kp',
    help: 'The proportional gain. It is the output for each unit of error. A tuner node can find all three gains.',
    default: 0,
  }),
  ki: number({
    label: 'Ki',
    help: 'The integral gain. For each unit of error, the output grows by this much in each second or sample.',
    default: 0,
  }),
  kd: number({
    label: 'Kd',
    help: 'The derivative gain. It is the output for each unit of change in a second or sample.',
    default: 0,
  }),
  setpointWeight: number({
    label: 'Setpoint weight',
    help: 'How strongly Kp reacts to a new setpoint. With 0, a new setpoint does not make the output jump.',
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
    summary: 'Sends its highest output while the reading is below the setpoint, and otherwise its lowest output.',
    settings: {},
    law: () => onOff,
  }),
  defineController({
    name: 'onoff-deadzone',
    summary: 'An On/Off controller that sends its lowest output while the reading is near the setpoint.',
    settings: { band },
    law: ({ band }) => onOffDeadzone(band),
  }),
  defineController({
    name: 'onoff-hysteresis',
    summary:
      'An On/Off controller that works like a thermostat. It does not switch while the reading is near the setpoint.',
    settings: { band },
    law: ({ band }) => onOffHysteresis(band),
  }),
  defineController({
    name: 'pid',
    summary: 'A PID controller. It holds a temperature, a level or another reading at a setpoint.',
    settings: { ...gains, antiWindup },
    law: (options) => pid(options.antiWindup, termsOf(options)),
  }),
  defineController({
    name: 'pid-deadzone',
    summary: 'A PID controller that does not change its output while the reading is near the setpoint.',
    settings: { ...gains, band, antiWindup },
    law: (options) => pidDeadzone(options.antiWindup, options.band, termsOf(options)),
  }),
  defineController({
    name: 'pid-error-square',
    summary: 'A PID controller that reacts more strongly the further the reading is from the setpoint.',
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
    summary:
      'Changes its output by one while the reading moves towards the setpoint. Otherwise it doubles or halves the output.',
    settings: {
      band: number({ ...bandField, default: 0 }),
      shutoff: number({
        label: 'Shutoff',
        help: 'If the reading is at or below this value, the node sends its lowest output.',
        placeholder: 'none',
        advanced: true,
      }),
    },
    forConsumer: true,
    law: ({ band, shutoff }) => astar(band, shutoff),
  }),
  defineController({
    name: 'hpa',
    summary:
      "Multiplies its output by the setpoint divided by the reading, as Kubernetes' Horizontal Pod Autoscaler does.",
    settings: {},
    forConsumer: true,
    law: () => hpa,
  }),
];
