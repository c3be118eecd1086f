import { choice, flag, number, only } from '../kit/settings';

const onProcess = only(
  { plant: ['process'] },
  {
    setpoint: number({
      label: 'Setpoint',
      help: 'The measurement swings around this value. Choose the one that the PID will hold.',
      placeholder: 'from msg.setpoint',
    }),
    low: number({ label: 'Low output', help: 'Also sent when the experiment is given up.', default: 0 }),
    high: number({ label: 'High output', help: 'A lower one gives smaller swings.', default: 100, above: 'low' }),
    effect: choice({
      label: 'More output',
      help: 'What it does to the measurement.',
      choices: { raises: 'Raises it, as a heater does', lowers: 'Lowers it, as a cooler does' },
      default: 'raises',
    }),
    band: number({
      label: 'Band',
      help: 'How far past the setpoint the output switches.',
      placeholder: 'clear of the noise',
      min: 0,
      advanced: true,
    }),
    timeLimit: number({
      label: 'Time limit',
      help: 'The experiment is given up when one swing, or the way to the setpoint, takes longer.',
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
      help: 'The staircase takes longer, and also finds a steeper step above prefetch 2.',
      choices: { alternation: 'Alternate prefetch 1 and 2', staircase: 'Climb from prefetch 1' },
      default: 'alternation',
      when: { method: ['amigo', 'cohen-coon', 'ziegler-nichols'] },
    }),
    samples: number({
      label: 'Length',
      help: 'Samples at each prefetch.',
      unit: 'samples',
      placeholder: '10, or 30 on the staircase',
      integer: true,
      min: 2,
      max: 10_000,
    }),
  },
);

export const tunerSettings = {
  plant: choice({
    label: 'Plant',
    help: 'What the PID controls.',
    choices: { process: 'A process, such as a heater', consumer: "A consumer's prefetch" },
    default: 'consumer',
    initial: 'process',
  }),
  method: choice({
    label: 'Method',
    help: 'AMIGO is the most cautious. Ziegler-Nichols is for a process, and Root Locus for a consumer.',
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
    help: 'AMIGO and Root Locus have no rule for P alone.',
    choices: { pid: 'PID', pi: 'PI', p: 'P' },
    default: 'pid',
  }),
  ...onProcess,
  ...onConsumer,
  autoStart: flag({ label: 'Tune on deploy', help: 'Begin at the first sample. Otherwise wait for `start`.' }),
};
