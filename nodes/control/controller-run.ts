/** Connects a controller to Node-RED: its messages, its timer, its tuner, and its last output. */
import type { Controller, ControllerOptions, TopicAction } from '../../src/control/controller';
import { readSensorInput, type ControllerInput } from '../../src/control/input';
import type { Law } from '../../src/control/law';
import type { Message } from '../../src/messages';
import { parseTime, TopicClocks } from '../../src/messages/time';
import type { Behaviour, Host } from '../kit/define';
import { flowsStarted, LastMessages } from '../kit/lifecycle';
import type { Send } from '../kit/red';
import { answerDialog } from './controller-dialog';
import { about, ControllerStatus, isUntuned, NO_GAINS, topicOf } from './controller-status';
import { experiments, type Experiment } from './experiments';
import { reportFault } from './report-fault';
import { restoreController } from './loop-memory';
import type { RunMemory } from './run-memory';
import { arrivalTime } from './arrival-time';
import { TopicTimers } from './topic-timers';

export async function runController(law: Law, options: ControllerOptions, host: Host): Promise<Behaviour> {
  const { controller, memory } = await restoreController(law, options, host);
  await flowsStarted();
  return new ControllerRun(controller, memory, options, host);
}

class ControllerRun implements Behaviour {
  private readonly status: ControllerStatus;
  private readonly timers = new TopicTimers((topic) => this.check([topic]));
  private readonly lastMessages: LastMessages;
  /** By topic, the experiment that is in charge of the plant. */
  private readonly experiments = new Map<string, Experiment>();
  /** By topic, how far the sensor's own clock is ahead of `performance.now`. */
  private readonly clockOffsets = new Map<string, number>();
  private readonly warnings = new Set<string>();
  private readonly clocks = new TopicClocks();
  private latestTopic = '';

  constructor(
    private readonly controller: Controller,
    private readonly memory: RunMemory,
    private readonly options: ControllerOptions,
    private readonly host: Host,
  ) {
    this.status = new ControllerStatus(controller, host.status, options.kp !== undefined);
    this.lastMessages = new LastMessages(host, () => this.leave());
    host.metrics(() => this.status.metrics());
    answerDialog(controller, options, host, () => {
      memory.saveSoon();
      this.status.show(this.latestTopic);
    });
    for (const topic of controller.topics) this.status.note({ topic });
    this.check(controller.topics);
  }

  input(msg: Message, send: Send): void {
    if (this.lastMessages.isOver) return;
    const { controller } = this;
    const input = readSensorInput(msg);
    const { topic, measurement, unreadable } = input;
    const now = performance.now();
    // Only gains in seconds depend on the timestamp, so only they refuse one that cannot be read.
    const usesStamp = this.options.timeBase === 'seconds' || parseTime(msg.timestamp) !== undefined;
    const time = usesStamp ? this.clocks.timeOf(msg, arrivalTime()) : arrivalTime();
    const revision = controller.revision;
    const actions = controller.take(input, now, time);

    if (measurement && msg.timestamp != null) this.clockOffsets.set(topic, time - now);
    if (input.tuner) this.standBy(topic, input.tuner);
    for (const action of actions) {
      if (!measurement && !unreadable) this.experiments.get(action.topic)?.onCommand({ ...input, topic: action.topic });
      this.perform(action, send, (measurement || unreadable) && !input.tuner ? msg : undefined);
    }
    this.status.show((this.latestTopic = topic));
    this.warnOfMistakes(input, actions);

    // A value that comes with every reading is saved only once a minute, to protect a memory card.
    if (controller.revision !== revision) this.memory.saveSoon();
    else if (!measurement?.consumer || this.options.timeBase === 'seconds' || input.setpoint !== undefined)
      this.memory.saveLater();
    if (unreadable && !this.status.hasFailed(topic)) throw new Error(unreadable);
  }

  async close(): Promise<void> {
    this.lastMessages.close();
    this.timers.stop();
    await this.memory.close();
    // If this deploy has also closed the tuner, the tuner sends its low output when it starts again.
    for (const experiment of this.experiments.values()) experiment.end('a deploy');
  }

  private check(topics: string[]): void {
    const { controller } = this;
    const actions = controller.check(performance.now(), topics);
    for (const action of actions) this.perform(action, this.host.send);
    for (const topic of topics) this.timers.wakeBy(topic, controller.dueAt(topic));
    this.status.show(this.latestTopic);
  }

  /** Carries out an action. If a `reading` caused it, the output is sent in that message. */
  private perform(action: TopicAction, send: Send, reading?: Message): void {
    const { controller, host } = this;
    const { topic, output, control, fault } = action;
    const dueAt = controller.dueAt(topic);
    const hadFailed = this.status.hasFailed(topic);
    if (output !== undefined) {
      if (control?.measured == null)
        this.experiments.get(topic)?.end(control ? 'a failed sensor' : 'manual mode', true);
      const msg = reading ? Object.assign(reading, { payload: output, control }) : this.messageOf(action);
      if (dueAt < Infinity && !msg.consumer) msg.validFor = Math.ceil(Math.max(0, dueAt - performance.now()) / 1000);
      send(msg);
    }
    this.status.note(action);
    this.timers.wakeBy(topic, dueAt);
    if (!controller.has(topic)) this.clockOffsets.delete(topic);

    const hasResumed = hadFailed && !this.status.hasFailed(topic) && control?.measured != null;
    if (hasResumed) host.log(about(topic, 'Valid readings have returned, and control has resumed'));
    if (fault) reportFault(host, topic, fault);
    if (fault || hasResumed) this.memory.saveSoon();
  }

  /** Makes a new message. A command's message cannot be reused, because its topic would also command the next node. */
  private messageOf({ topic, output, control }: TopicAction): Message {
    const offset = this.clockOffsets.get(topic);
    const timestamp = control && offset !== undefined && { timestamp: Math.round(performance.now() + offset) };
    return { ...topicOf(topic), payload: output, ...(control && { control }), ...timestamp };
  }

  private standBy(topic: string, tuner: string): void {
    const experiment = experiments.get(tuner);
    if (!experiment) return this.controller.endTuning(topic);
    if (this.experiments.get(topic) === experiment) return;
    this.experiments.set(topic, experiment);
    experiment.watch(() => {
      this.experiments.delete(topic);
      this.controller.endTuning(topic);
      this.status.show(topic);
    });
  }

  private leave(): Message[] {
    this.timers.stop();
    this.memory.noteLeaving();
    const actions = this.controller.leave().filter(({ output }) => output !== undefined);
    for (const { topic } of actions) this.experiments.get(topic)?.end('the stop of its controller', true);
    return actions.map((action) => this.messageOf(action));
  }

  private warnOfMistakes({ topic, measurement, unreadable, tuner }: ControllerInput, actions: TopicAction[]): void {
    const commands = this.controller.commandsOf(topic);
    const isIdle = measurement && !tuner && !commands.manual && isUntuned(commands, this.options.kp !== undefined);
    const isUnaddressed = !actions.length && !unreadable;
    const warning = isIdle ? NO_GAINS : isUnaddressed ? UNKNOWN_TOPIC : undefined;
    if (!warning || this.warnings.has(warning)) return;
    this.warnings.add(warning);
    this.host.warn(isUnaddressed ? about(topic, warning) : warning);
  }
}

const UNKNOWN_TOPIC =
  'no reading has had this topic, so the command waits for one. To command all loops, remove msg.topic';
