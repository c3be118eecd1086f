import { obstacle, readInput } from '../../src/control/input';
import { designInThread } from '../../src/control/threads/design';
import { alternation, staircase, type Experiment, type Step } from '../../src/control/tuning/experiment';
import { defines } from '../../src/control/tuning/rules';
import type { Message } from '../../src/messages';
import { brief, isClock } from '../../src/values';
import { defineNode, type Behaviour, type Host } from '../kit/define';
import type { Send } from '../kit/red';
import { choice, flag, number, type Options } from '../kit/settings';

const settings = {
  method: choice({
    label: 'Method',
    help: 'AMIGO is the most cautious. Root Locus always climbs the staircase.',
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
  autoStart: flag({ label: 'Tune on deploy', help: 'Begin at the first sample. Otherwise wait for `start`.' }),
};

export const tuner = defineNode({
  type: 'headroom-tuner',
  summary: "Finds a PID's gains by an experiment on the queue.",
  input: 'samples, start or stop',
  outputs: ["to the consumer: the experiment's steps", 'to the PID: samples and gains'],
  labelledBy: 'method',
  settings,
  start: (options, host) => new Tuner(options, host),
});

interface Trial {
  experiment: Experiment;
  taken: number;
  /** The prefetch that it found, and the one that it has asked for. */
  before?: number;
  asked?: number;
  designing?: boolean;
}

class Tuner implements Behaviour {
  private trial: Trial | undefined;

  constructor(
    private readonly options: Options<typeof settings>,
    private readonly host: Host,
  ) {
    const { method, form } = options;
    if (!defines(method, form)) throw new Error('This method has no rule for P alone: choose PI or PID');
    if (options.autoStart) this.begin();
    else host.status.idle('send start to tune');
  }

  input(msg: Message, send: Send): void | Promise<void> {
    const { trial } = this;
    if (msg.payload === 'stop') return this.abandon(msg, send);
    if (
      msg.payload === 'start' ||
      (isClock(msg.payload) && [msg.reset, msg.setpoint, msg.gains].every((is) => is === undefined))
    ) {
      this.begin();
      return send([{ payload: 'start' }, null]);
    }
    const { reading, reset } = readInput(msg);
    if (reset && !reading) this.abandon(msg, send);
    if (!trial || !reading) return send([null, msg]);
    if (trial.designing) return;
    const prefetch = reading.consumer?.prefetch;
    trial.before ??= prefetch;
    try {
      const stuck = obstacle(reading);
      // The first sample is from before the experiment.
      if (stuck && trial.asked) throw new Error(`cannot tune: ${stuck}. The experiment needs a backlog throughout`);
      if (trial.asked && prefetch && prefetch !== trial.asked) {
        throw new Error(
          `cannot tune: prefetch ${trial.asked} was asked for, but it is ${prefetch}. Wire output 1 to the consumer`,
        );
      }
      const next = trial.experiment.next(reading.measured);
      if (next.done) return this.conclude(trial, next.value, msg, send);
      this.host.status.ok(`sample ${++trial.taken}, at prefetch ${next.value}`);
      send([{ payload: (trial.asked = next.value), rateLimit: null, timestamp: msg.timestamp }, null]);
    } catch (error) {
      this.abandon(msg, send);
      throw error;
    }
  }

  close(): void {
    this.trial = undefined;
  }

  private begin(): void {
    const { method, experiment, samples } = this.options;
    const climbs = method === 'root-locus' || experiment === 'staircase';
    this.trial = {
      experiment: climbs ? staircase(samples ?? 30) : alternation(samples ?? 10),
      taken: 0,
      before: this.trial?.before,
    };
    this.host.status.waiting('waiting for a sample');
  }

  /** Puts the prefetch back where the PID left it. */
  private abandon({ timestamp }: Message, send: Send): void {
    const { trial } = this;
    this.trial = undefined;
    this.host.status.idle('send start to tune');
    if (trial?.asked) send([{ payload: trial.before ?? 1, timestamp }, null]);
  }

  private async conclude(trial: Trial, steps: Step[], msg: Message, send: Send): Promise<void> {
    const { method, form } = this.options;
    trial.designing = true;
    this.host.status.ok('working out the gains');
    const { gains, ...tuning } = await designInThread(steps, method, form).finally(() => {
      if (this.trial === trial) this.abandon(msg, send);
      else trial.designing = false;
    });
    if (!trial.designing) return;
    const shown = `kp ${brief(gains.kp)}, ki ${brief(gains.ki)}, kd ${brief(gains.kd)}`;
    if (!tuning.stable) {
      msg.tuning = { ...tuning, gains };
      throw new Error(
        `unstable gains were not applied: ${shown} give a pole of ${brief(tuning.largestPole)}. Try AMIGO`,
      );
    }
    this.host.status.ok(shown);
    send([null, { gains, tuning }]);
  }
}
