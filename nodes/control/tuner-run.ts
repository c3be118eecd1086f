/** Connects a tuner to Node-RED: its messages, its timer, the controller after it, and its last output. */
import * as v from 'valibot';
import { readSensorInput, type ControllerInput } from '../../src/control/input';
import { controlOf } from '../../src/control/loop';
import { TuningSession } from '../../src/control/tuning/session';
import type { Tuned, TunerOptions } from '../../src/control/tuning/tuner';
import { TopicClocks, type Message } from '../../src/messages';
import { readName } from '../../src/messages/readings';
import { WakeTimer } from '../../src/runtime/wake-timer';
import { brief, isClock } from '../../src/values';
import { threadedDesigner } from '../../src/workers/tuning';
import type { Behaviour, Host } from '../kit/define';
import { flowsStarted, LastMessages } from '../kit/lifecycle';
import type { Send } from '../kit/red';
import { topicOf } from './controller-status';
import { experiments } from './experiments';
import { reportFault } from './report-fault';
import { arrivalTime } from './arrival-time';
import { rememberSetpoint, type SetpointMemory } from './setpoint-memory';

type Options = TunerOptions & { autoStart: boolean };

const IDLE = 'send start to tune';

const stateSchema = v.object({
  version: v.literal(1),
  entered: v.optional(v.number()),
  setpoints: v.array(v.tuple([v.string(), v.number()])),
  /** The topic of a plant that may still have the experiment's output. */
  driving: v.optional(v.string()),
});

export async function runTuner(options: Options, host: Host): Promise<Behaviour> {
  const onProcess = options.plant === 'process';
  const saved = onProcess ? await host.memory().load((state) => v.parse(stateSchema, state)) : undefined;
  const setpoints = new Map(saved?.entered === options.setpoint ? saved?.setpoints : []);
  const session = new TuningSession(options, threadedDesigner, setpoints);
  const setpointMemory = onProcess ? await rememberSetpoint(session, host) : undefined;
  await flowsStarted();
  // A partial deploy or a crash ended the experiment, and the tuner could not send its low output at that time.
  if (saved?.driving !== undefined) host.send([{ ...topicOf(saved.driving), payload: options.low }, null]);
  const run = new TunerRun(session, setpointMemory, options, host);
  if (saved) run.save();
  return run;
}

class TunerRun implements Behaviour {
  private readonly timer = new WakeTimer(() => this.check());
  private readonly lastMessages: LastMessages;
  private readonly clocks = new TopicClocks();
  private readonly watchers = new Set<() => void>();
  private driving: string | undefined;

  constructor(
    private readonly session: TuningSession,
    private readonly setpointMemory: SetpointMemory | undefined,
    private readonly options: Options,
    private readonly host: Host,
  ) {
    this.lastMessages = new LastMessages(host, () => this.interrupt(), { atFullDeploy: true });
    host.metrics(() => [{ name: 'tuner_running', help: '1 during an experiment.', value: Number(session.running) }]);
    if (options.autoStart) this.start('');
    else host.status.idle(IDLE);
  }

  input(msg: Message, send: Send): void | Promise<void> {
    if (this.lastMessages.isOver) return;
    const { session } = this;
    const onProcess = this.options.plant === 'process';
    if (msg.payload === 'stop') return this.stop(msg);
    if (isStart(msg)) {
      const topic = onProcess ? readName(msg.topic, 'msg.topic') : '';
      if (onProcess) this.stop(msg);
      this.start(topic);
      return onProcess ? undefined : send([{ payload: 'start' }, null]);
    }

    const input = readSensorInput(msg);
    // Once the topic has had a sensor, the controller counts its bad readings and reports them.
    if (input.unreadable && !session.hasSensor(input.topic)) throw new Error(input.unreadable);
    this.onCommand(input);
    const isForExperiment = session.route(input, performance.now());
    this.setpointMemory?.note(input);
    if (input.setpoint !== undefined && !input.measurement) this.save();
    return isForExperiment ? this.take(input, msg, send) : send([null, msg]);
  }

  close(): Promise<void> | undefined {
    this.lastMessages.close();
    this.timer.stop();
    this.interrupt();
    return this.setpointMemory?.close();
  }

  save(): void {
    const { options, session, driving } = this;
    if (options.plant !== 'process') return;
    void this.host.memory().save({ version: 1, entered: options.setpoint, setpoints: session.sentSetpoints, driving });
  }

  private start(topic: string): void {
    this.session.start(topic);
    this.host.status.waiting('waiting for a sample');
    experiments.set(this.host.id, {
      watch: (onEnd) => {
        this.watchers.add(onEnd);
        this.session.leaveSensorToController();
      },
      onCommand: (command) => this.onCommand(command),
      end: (cause, keepOutput) => this.end(cause, keepOutput),
    });
  }

  private take(input: ControllerInput, msg: Message, send: Send): void | Promise<void> {
    const { session, host } = this;
    const { topic, setpoint } = session.target!;
    const { timestamp, consumer, payload } = msg;
    const turn = this.stoppingOnError(msg, () =>
      session.take(input, performance.now(), this.clocks.timeOf(msg, arrivalTime())),
    );
    const beside =
      setpoint === undefined
        ? { rateLimit: null }
        : turn && { control: controlOf(input.measurement!, setpoint), validFor: this.options.timeLimit };
    const notice = { ...topicOf(topic), timestamp, consumer, tuning: { tuner: host.id, measured: payload } };
    send([turn ? { ...topicOf(topic), payload: turn.output, timestamp, ...beside } : null, notice]);
    this.timer.wakeBy(session.deadline);
    if (!turn) return;

    this.noteDriving(topic);
    if ('progress' in turn) return host.status.ok(turn.progress);
    host.status.ok('calculating the gains');
    const experiment = experiments.get(host.id);
    const release = (): void => {
      if (experiments.get(host.id) === experiment) this.stop(msg, true);
    };
    return turn.tuned.finally(release).then((tuned) => tuned && this.handOver(tuned, topic, msg, send));
  }

  private stoppingOnError<Result>(msg: Message, action: () => Result): Result {
    try {
      return action();
    } catch (error) {
      this.stop(msg);
      throw error;
    }
  }

  private handOver({ gains, tuning, instability }: Tuned, topic: string, msg: Message, send: Send): void {
    const described = `kp ${brief(gains.kp)}, ki ${brief(gains.ki)}, kd ${brief(gains.kd)}`;
    if (instability) {
      msg.tuning = { ...tuning, gains };
      throw new Error(`unstable gains were not applied: ${described} ${instability}`);
    }
    this.host.status.ok(described);
    send([null, { ...topicOf(topic), gains, tuning }]);
  }

  private check(): void {
    const { session } = this;
    const failure = session.failureAt(performance.now());
    if (!failure) return this.timer.wakeBy(session.deadline);
    const { topic } = session.target!;
    this.stop();
    reportFault(this.host, topic, `${failure}, so the experiment has ended`);
  }

  private onCommand(command: ControllerInput): void {
    const cause = this.session.reasonToEnd(command);
    if (cause) this.end(cause);
  }

  private end(cause: string, keepOutput = false): void {
    this.stop({}, keepOutput);
    this.host.status.idle(`${IDLE} again: ${cause} ended the experiment`);
    this.host.warn(`Send start again: ${cause} has ended the experiment`);
  }

  private stop({ timestamp }: Message = {}, keepOutput = false): void {
    const [last] = this.finish();
    this.noteDriving(undefined);
    this.host.status.idle(IDLE);
    if (last && !keepOutput) this.host.send([{ ...last, timestamp }, null]);
  }

  /** Ends the experiment at a deploy or a stop. `driving` stays saved, in case the last message does not reach the plant. */
  private interrupt(): Message[] {
    const last = this.finish();
    if (last.length) this.host.warn('Send start again: a deploy or a restart has ended the experiment');
    return this.options.plant === 'process' ? last : [];
  }

  /** Ends the experiment, and returns the last message for the plant, if the plant needs one. */
  private finish(): Message[] {
    const topic = this.session.target?.topic ?? '';
    const output = this.session.stop();
    experiments.delete(this.host.id);
    for (const onEnd of this.watchers) onEnd();
    this.watchers.clear();
    return output === undefined ? [] : [{ ...topicOf(topic), payload: output }];
  }

  private noteDriving(topic: string | undefined): void {
    if (topic === this.driving) return;
    this.driving = topic;
    this.save();
  }
}

/** Whether the payload is `start`, or is an inject node's timestamp in a message without commands. */
function isStart(msg: Message): boolean {
  const commands = [msg.reset, msg.setpoint, msg.gains, msg.enable, msg.disabled_op, msg.max_interval];
  return msg.payload === 'start' || (isClock(msg.payload) && commands.every((command) => command === undefined));
}
