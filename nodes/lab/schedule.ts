import { Schedule } from '../../src/lab/schedule';
import { isReset } from '../../src/messages';
import { briefSeconds, isClock, isMeasurement, readNumber } from '../../src/values';
import { defineNode } from '../kit/define';
import { flag, list, number } from '../kit/settings';

export const scheduleNode = defineNode({
  type: 'headroom-schedule',
  summary: 'Adds a sequence of setpoints to the samples that pass through it.',
  input: 'samples, start or stop',
  outputs: ['to the controller: samples with a setpoint', 'to the consumer: start, stop and starting prefetch'],
  settings: {
    setpoints: list({
      label: 'Setpoints',
      help: 'The setpoints in order, separated by commas. The default is the sequence from the prefetch thesis.',
      default: '17000, 10000, 20000, 5000, 8000',
      format: { pattern: '(?!0\\d)-?\\d{1,12}(\\.\\d+)?', name: 'numbers separated by commas, such as 17000, 2.5' },
    }),
    samples: number({
      label: 'Hold each for',
      help: 'The number of samples that get each setpoint.',
      unit: 'samples',
      default: 60,
      integer: true,
      min: 1,
    }),
    repeat: flag({ label: 'Repeat', help: 'The setpoints start again after the last one.' }),
    runs: list({
      label: 'Runs',
      help: 'Enter one name on each line. The schedule plays once for each name, and sets `msg.run` to that name.',
      placeholder: 'one run without a name',
      multiline: true,
      when: { repeat: [false] },
    }),
    autoStart: flag({
      label: 'Start on deploy',
      help: 'The schedule begins at the first sample. If this is off, it waits for `start`.',
      default: true,
    }),
    initial: number({
      label: 'Start runs from',
      help: 'Before each run, the node sends this prefetch on output 2.',
      unit: 'prefetch',
      placeholder: 'the current prefetch',
      integer: true,
      min: 1,
      advanced: true,
    }),
    ahead: flag({
      label: 'Tell ahead',
      help: 'The controller gets each setpoint one sample before it is scored on that setpoint. The thesis does not do this.',
      advanced: true,
    }),
    scale: flag({
      label: 'Scale to plant',
      help: "The node first measures the rates at prefetch 1 and 10, through output 2. It then scales the setpoints from the thesis's rates to these rates.",
      advanced: true,
    }),
  },
  start(settings, { status }) {
    const options = { ...settings, setpoints: settings.setpoints.map(Number) };
    let schedule: Schedule | undefined;
    let began = 0;

    const play = (on: boolean): void => {
      schedule = on ? new Schedule(options) : undefined;
      if (on) status.waiting('waiting for a sample');
      else status.idle('send start');
    };
    const show = ({ stage, done, total }: Schedule): void => {
      if (done === 1) began = performance.now();
      if (done >= total) return status.idle('finished');
      if (total === Infinity) return status.ok(stage);
      const left =
        done > 1 ? `, ${briefSeconds(((total - done) * (performance.now() - began)) / (done - 1) / 1000)} left` : '';
      status.ok(`${stage} · ${Math.floor((100 * done) / total)} %${left}`);
    };
    play(settings.autoStart);

    return {
      input(msg, send) {
        if (isReset(msg) && !isMeasurement(msg.payload)) return play(!!schedule);
        if (msg.payload === 'start' || msg.payload === 'stop' || isClock(msg.payload)) {
          play(msg.payload !== 'stop');
          return send([null, { payload: schedule ? 'start' : 'stop' }]);
        }
        readNumber(msg.payload);
        if (!schedule) return send([msg, null]);
        const playing = schedule;
        try {
          const { forward, back } = playing.take(msg);
          show(playing);
          send([forward ?? null, back ?? null]);
        } catch (error) {
          schedule = undefined;
          send([null, { payload: 'stop' }]);
          throw error;
        }
      },
    };
  },
});
