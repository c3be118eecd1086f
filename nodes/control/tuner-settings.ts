import { choice, flag, number, only } from '../kit/settings';

const onProcess = only(
  { plant: ['process'] },
  {
    setpoint: number({
      label: 'Setpoint',
      help: 'The reading swings around this value during the experiment. Enter the same setpoint as in the PID.',
      placeholder: 'from msg.setpoint',
    }),
    low: number({
      label: 'Low output',
      help: 'The output that turns the process off. The tuner also sends it when the experiment ends early.',
      default: 0,
    }),
    high: number({
      label: 'High output',
      help: 'The output that turns the process on. A lower value gives smaller swings.',
      default: 100,
      above: 'low',
    }),
    effect: choice({
      label: 'More output',
      help: 'What a higher output does to the reading.',
      choices: { raises: 'Raises the reading, as a heater does', lowers: 'Lowers the reading, as a cooler does' },
      default: 'raises',
    }),
    band: number({
      label: 'Band',
      help: 'The output switches when the reading is this far past the setpoint.',
      placeholder: 'just above the noise',
      min: 0,
      advanced: true,
    }),
    timeLimit: number({
      label: 'Time limit',
      help: 'The experiment ends if one swing, or the first approach to the setpoint, takes longer than this.',
      unit: 's',
      default: 14_400,
      above: 0,
      advanced: true,
    }),
  },
);

const onConsumer = only(
  { plant: ['consumer'] },
  {
    experiment: choice({
      label: 'Experiment',
      help: 'An experiment that raises the prefetch step by step takes longer, but it also measures the prefetches above 2.',
      choices: { alternation: 'Alternate prefetch 1 and 2', staircase: 'Climb from prefetch 1' },
      default: 'alternation',
      when: { method: ['amigo', 'cohen-coon', 'ziegler-nichols'] },
    }),
    samples: number({
      label: 'Length',
      help: 'How many samples the tuner takes at each prefetch.',
      unit: 'samples',
      placeholder: '10, or 30 when climbing',
      integer: true,
      min: 2,
      max: 10_000,
      advanced: true,
    }),
  },
);

export const tunerSettings = {
  plant: choice({
    label: 'Tune for',
    help: 'What the PID controls.',
    choices: { process: 'A process, such as a heater', consumer: "A consumer's prefetch" },
    default: 'consumer',
    initial: 'process',
  }),
  method: choice({
    label: 'Method',
    help: 'The rule that calculates the gains. AMIGO is the most cautious. Ziegler-Nichols is for a process, and Root Locus for a consumer.',
    choices: {
      amigo: 'AMIGO',
      'cohen-coon': 'Cohen-Coon',
      'ziegler-nichols': 'Ziegler-Nichols',
      'root-locus': 'Root Locus',
    },
    default: 'amigo',
  }),
  form: choice({
    label: 'Terms',
    help: 'Which gains to find. Choose PI for a noisy sensor. AMIGO and Root Locus cannot give P alone.',
    choices: { pid: 'PID', pi: 'PI', p: 'P' },
    default: 'pid',
    advanced: true,
  }),
  ...onProcess,
  ...onConsumer,
  autoStart: flag({
    label: 'Tune on deploy',
    help: 'Start the experiment at the first reading. Otherwise the tuner waits for `start`.',
    advanced: true,
  }),
};
