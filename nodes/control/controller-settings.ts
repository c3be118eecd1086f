/** The settings that all nine controllers have. */
import { choice, flag, number, type Settings } from '../kit/settings';

export const setpoint = number({
  label: 'Setpoint',
  help: 'The value that the reading should have. For a consumer, it is in messages per second.',
  placeholder: 'from msg.setpoint',
});

/** With `onProcess`, a controller from the palette starts with the range 0 to 100. */
export function outputSettings(onProcess: boolean): Settings {
  return {
    min: number({
      label: 'Min output',
      help: 'The lowest output. A consumer never gets less than 1.',
      default: 1,
      initial: onProcess ? 0 : undefined,
      advanced: true,
    }),
    max: number({
      label: 'Max output',
      help: 'The highest output.',
      default: 10,
      initial: onProcess ? 100 : undefined,
      min: 'min',
    }),
    rounding: choice({
      label: 'Rounding',
      help: 'How the output is rounded before it is sent. The controller calculates with the exact value.',
      choices: { nearest: 'To the nearest whole number', down: 'Down', up: 'Up', none: 'None' },
      default: 'nearest',
      initial: onProcess ? 'none' : undefined,
      advanced: true,
    }),
    manualOutput: number({
      label: 'Manual output',
      help: 'The output in manual mode. Send `enable` 0 to start that mode.',
      placeholder: '0, within the limits',
      advanced: true,
    }),
    initial: number({
      label: 'Initial output',
      help: 'The output that the controller starts from, before its first reading and after a reset. If it is empty, the controller starts from Min output, or from the prefetch of its consumer.',
      placeholder: 'automatic',
      advanced: true,
    }),
  };
}

export const safetySettings = {
  sensorTimeout: number({
    label: 'Sensor timeout',
    help: "If no valid reading arrives for this long, the node sends the safe output. This does not apply to a consumer's samples.",
    unit: 's',
    placeholder: 'automatic',
    above: 0,
  }),
  safeOutput: number({
    label: 'Safe output',
    help: 'The node sends this output when the sensor fails, when Node-RED stops, and when you disable or delete the node.',
    placeholder: 'Min output',
    advanced: true,
  }),
  validMin: number({
    label: 'Valid range from',
    help: 'A lower reading is invalid.',
    placeholder: 'no limit',
    advanced: true,
  }),
  validMax: number({
    label: 'Valid range to',
    help: 'A higher reading is invalid.',
    placeholder: 'no limit',
    above: 'validMin',
    advanced: true,
  }),
  checkJumps: flag({
    label: 'Check jumps',
    help: 'A reading that jumps far and then stays fixed counts as invalid. Turn this off if your signal really behaves like that.',
    default: true,
    advanced: true,
  }),
  stallTime: number({
    label: 'Stall time',
    help: 'The node reports a stall if the output has been at its limit for this long and the reading has not come closer to the setpoint.',
    unit: 's',
    // A room that warms by 1 °C an hour moves a sensor with steps of 0.5 °C once in this time.
    default: 1800,
    above: 0,
    advanced: true,
  }),
  stopOnStall: flag({
    label: 'Stop on stall',
    help: 'Send the safe output at a stall. Leave this off for a heater that may be too weak, such as a boiler in winter.',
    advanced: true,
  }),
};
