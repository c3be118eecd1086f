/** The settings that all nine controllers have. */
import { choice, flag, number, type Settings } from '../kit/settings';

export const setpoint = number({
  label: 'Setpoint',
  help: 'The value to hold the measurement at: messages per second, for a consumer.',
  placeholder: 'from msg.setpoint',
});

/** With `onProcess`, a controller that is dragged in gets the range of a real plant. */
export function outputSettings(onProcess: boolean): Settings {
  return {
    min: number({
      label: 'Min output',
      help: 'The lowest output. A consumer is never sent less than 1.',
      default: 1,
      initial: onProcess ? 0 : undefined,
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
      help: 'Applies to what is sent; the controller keeps the fraction.',
      choices: { nearest: 'To the nearest whole number', down: 'Down', up: 'Up', none: 'None' },
      default: 'nearest',
      initial: onProcess ? 'none' : undefined,
    }),
    manualOutput: number({
      label: 'Manual output',
      help: 'The output in manual mode, which `enable` 0 begins.',
      placeholder: '0, within the limits',
      advanced: true,
    }),
    initial: number({
      label: 'Initial output',
      help: 'The output taken to be in force before the very first sample, and after a reset.',
      placeholder: "the sample's prefetch, else Min output",
      advanced: true,
    }),
  };
}

export const safetySettings = {
  sensorTimeout: number({
    label: 'Sensor timeout',
    help: "After this long without a believable reading, the safe output is sent. It does not apply to a consumer's samples.",
    unit: 's',
    placeholder: 'automatic',
    above: 0,
  }),
  safeOutput: number({
    label: 'Safe output',
    help: 'Sent when the sensor is dead, when Node-RED stops, and when the node is disabled or deleted.',
    placeholder: 'Min output',
  }),
  validMin: number({ label: 'Valid range from', help: 'A lower reading is not believed.', placeholder: 'no limit' }),
  validMax: number({
    label: 'Valid range to',
    help: 'A higher reading is not believed.',
    placeholder: 'no limit',
    above: 'validMin',
  }),
  checkJumps: flag({
    label: 'Check jumps',
    help: 'A reading that jumps far and then stays fixed is not believed. Turn this off for a signal that really does so.',
    default: true,
    advanced: true,
  }),
  stallTime: number({
    label: 'Stall time',
    help: 'A stall is reported when the output has been at its limit for this long and the reading has not come nearer to the setpoint.',
    unit: 's',
    // A room that warms by 1 °C an hour moves a sensor with steps of 0.5 °C once in this time.
    default: 1800,
    above: 0,
    advanced: true,
  }),
  stopOnStall: flag({
    label: 'Stop on stall',
    help: 'A stall also sends the safe output. Leave this off for a plant that may be too weak, such as a boiler in winter.',
    advanced: true,
  }),
};
