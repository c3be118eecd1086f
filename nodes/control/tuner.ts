import { readInput } from '../../src/control/input';
import { controlOf } from '../../src/control/loop';
import { Tuner, type Tuned, type TunerTurn } from '../../src/control/tuning/tuner';
import type { Message } from '../../src/messages';
import { SilenceWatch } from '../../src/runtime/silence';
import { isClock } from '../../src/values';
import { threadedDesigner } from '../../src/workers/tuning';
import { defineNode } from '../kit/define';
import type { Send } from '../kit/red';
import { describeGains, noSample } from './controller';
import { sampleTime } from './sample-time';
import { rememberSetpoint } from './setpoint-memory';
import { tunerSettings } from './tuner-settings';

const IDLE = 'send start to tune';

export const tuner = defineNode({
  type: 'headroom-tuner',
  summary: "Finds a PID's gains by an experiment on a process or a queue.",
  input: 'measurements, start or stop',
  outputs: ["to the plant: the experiment's outputs", 'to the PID: measurements and gains'],
  labelledBy: 'method',
  settings: tunerSettings,
  async start(options, host) {
    const { status } = host;
    const tuner = new Tuner(options, threadedDesigner);
    const onConsumer = options.plant === 'consumer';
    const setpointMemory = onConsumer ? undefined : await rememberSetpoint(tuner, host);
    // Without this, a sensor that dies would leave a heater at full power.
    const silence = new SilenceWatch((seconds) => {
      stop({}, host.send);
      host.report(new Error(`${noSample(seconds)}, so the experiment is given up`));
    }, options.timeLimit);

    const start = (): void => {
      tuner.start();
      status.waiting('waiting for a sample');
    };
    const stop = ({ timestamp }: Message, send: Send): void => {
      const output = tuner.stop();
      silence.stop();
      status.idle(IDLE);
      if (output !== undefined) send([{ payload: output, timestamp }, null]);
    };
    const take = (msg: Message, send: Send, turn: () => TunerTurn | undefined): TunerTurn | undefined => {
      try {
        return turn();
      } catch (error) {
        stop(msg, send);
        throw error;
      }
    };
    const handOver = (tuned: Tuned | undefined, msg: Message, send: Send): void => {
      if (!tuned) return;
      const { gains, tuning, unfit } = tuned;
      if (unfit) {
        msg.tuning = { ...tuning, gains };
        throw new Error(`unstable gains were not applied: ${describeGains(gains)} ${unfit}`);
      }
      status.ok(describeGains(gains));
      send([null, { gains, tuning }]);
    };

    host.metrics(() => [{ name: 'tuner_running', help: '1 during an experiment.', value: Number(tuner.running) }]);
    if (options.autoStart) start();
    else status.idle(IDLE);

    return {
      input(msg, send) {
        if (msg.payload === 'stop') return stop(msg, send);
        if (isStart(msg)) {
          start();
          return onConsumer ? send([{ payload: 'start' }, null]) : undefined;
        }
        const input = readInput(msg);
        const { measurement, reset, setpoint, enable } = input;
        setpointMemory?.note(input);
        tuner.setpoint = setpoint ?? tuner.setpoint;
        if (tuner.running && ((reset && !measurement) || enable === false)) stop(msg, send);
        if (!tuner.running || !measurement) return send([null, msg]);

        const turn = take(msg, send, () => tuner.take(measurement, sampleTime(msg)));
        if (!turn) return;
        const beside = onConsumer ? { rateLimit: null } : { control: controlOf(measurement, tuner.setpoint!) };
        send([{ payload: turn.output, timestamp: msg.timestamp, ...beside }, null]);
        if ('progress' in turn) {
          if (!onConsumer) silence.heard();
          return status.ok(turn.progress);
        }
        silence.stop();
        status.ok('working out the gains');
        return turn.tuned.then((tuned) => handOver(tuned, msg, send));
      },
      close() {
        silence.stop();
        if (tuner.stop() !== undefined) host.warn('Send start again: a deploy or a restart has ended the experiment');
        return setpointMemory?.close();
      },
    };
  },
});

/** The payload `start`, or an inject node's timestamp with no command beside it. */
function isStart(msg: Message): boolean {
  const commands = [msg.reset, msg.setpoint, msg.gains, msg.enable, msg.disabled_op];
  return msg.payload === 'start' || (isClock(msg.payload) && commands.every((command) => command === undefined));
}
