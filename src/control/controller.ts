/** A controller has one safe loop for each topic, and passes each command to the loops that it is meant for. */
import { CommandStore, withoutUndefined, type Commands, type SharedCommands } from './commands';
import type { ControllerInput } from './input';
import type { Gains, Law } from './law';
import { MAX_TOPICS, tooManyTopics } from './topics';
import type { Saved } from './safety/input-timeout';
import { SafeLoop, type Action, type Condition, type SafeLoopOptions, type SafeLoopState } from './safety/safe-loop';

export type ControllerOptions = SafeLoopOptions & Omit<Commands, 'manual'>;

export interface TopicState {
  topic: string;
  commands?: Commands;
  loop?: SafeLoopState;
}

export interface ControllerState extends SharedCommands {
  entries: Iterable<TopicState>;
}

export interface TopicAction extends Action {
  topic: string;
}

/**
 * There is always at least one loop. Before the first reading that loop has no topic, and the first topic takes it over.
 * `now` is monotonic and `time` is the sample's own time. Both are in milliseconds.
 */
export class Controller {
  private readonly commandStore: CommandStore;
  private readonly loops = new Map<string, SafeLoop>();
  private changes = 0;
  private hasReadWithoutTopic = false;

  constructor(
    private readonly law: Law,
    private readonly options: ControllerOptions,
    now: number,
    saved?: Saved<ControllerState>,
  ) {
    const { setpoint, kp, ki, kd, manualOutput, sensorTimeout } = options;
    const own = new Map<string, Commands>();
    for (const { topic, commands, loop } of saved?.state.entries ?? []) {
      if (commands) own.set(topic, commands);
      if (loop) this.open(topic, now, { state: loop, continued: saved!.continued });
    }
    this.commandStore = new CommandStore(
      withoutUndefined({ setpoint, kp, ki, kd, manualOutput, sensorTimeout }),
      saved?.state,
      own,
    );
    if (!this.loops.size) this.open('', now);
  }

  /** The entries are made as they are read. */
  get state(): ControllerState {
    return { ...this.commandStore.state, entries: this.entries() };
  }

  /** A counter that rises with each change that should survive a crash: a command, a change of mode, or a new sensor. */
  get revision(): number {
    return this.changes;
  }

  get size(): number {
    return this.loops.size;
  }

  get topics(): string[] {
    return [...this.loops.keys()];
  }

  has(topic: string): boolean {
    return this.loops.has(topic);
  }

  commandsOf(topic: string): Commands {
    return this.commandStore.effectiveFor(topic);
  }

  conditionOf(topic: string): Condition | undefined {
    return this.loops.get(topic)?.condition(this.commandsOf(topic));
  }

  /** When `check` next has something to do for this topic. */
  dueAt(topic: string): number {
    return this.loops.get(topic)?.dueAt(this.commandsOf(topic)) ?? Infinity;
  }

  /** Returns an action, which may be empty, for each loop that the message concerns. The reading's own action comes last. */
  take(input: ControllerInput, now: number, time: number): TopicAction[] {
    return input.measurement || input.unreadable ? this.read(input, now, time) : this.applyCommand(input, now);
  }

  /** Returns the actions of the topics whose deadline has passed. */
  check(now: number, topics = this.topics): TopicAction[] {
    const due = topics.filter((topic) => this.dueAt(topic) <= now);
    return due.map((topic) => ({ topic, ...this.loops.get(topic)!.check(this.commandsOf(topic), now) }));
  }

  /** The safe outputs, for a controller that will not run again. */
  leave(): TopicAction[] {
    return [...this.loops].map(([topic, loop]) => ({ topic, ...loop.leave(this.commandsOf(topic)) }));
  }

  endTuning(topic: string): void {
    this.loops.get(topic)?.endTuning();
  }

  /** These settings go back to their entered values. */
  revert(names: string[]): void {
    this.commandStore.revert(names);
  }

  private read(input: ControllerInput, now: number, time: number): TopicAction[] {
    const { topic } = input;
    const isNew = !this.loops.has(topic);
    // Text on a new topic does not open a loop, unless a timeout is set, which means that every topic has a sensor.
    if (isNew && input.unreadable && this.commandsOf(topic).sensorTimeout === undefined) return [];
    const others = isNew ? this.addTopic(topic, now) : [];
    this.hasReadWithoutTopic ||= !topic;

    const loop = this.loops.get(topic)!;
    const [wasManual, wasLearning] = [this.commandsOf(topic).manual === true, loop.isLearning];
    this.setFor(topic, this.commandsIn(input));
    const commands = this.commandsOf(topic);
    // At a topic's first reading, a provisional setpoint may still belong to a room that has not reported yet.
    if (isNew) commands.setpoint = this.commandStore.effectiveFor(topic, false).setpoint ?? commands.setpoint;
    if (input.reset) loop.reset();
    loop.applyCommand(input, commands);
    const action = loop.read(input, commands, now, time);
    if (wasManual !== (commands.manual === true) || (wasLearning && input.measurement && !input.measurement.consumer))
      this.changes++;
    return [...others, { topic, ...action }];
  }

  /** Opens the topic's loop. It returns an empty action for each other loop that this removes or may change. */
  private addTopic(topic: string, now: number): TopicAction[] {
    const unnamed = this.loops.size === 1 && !this.hasReadWithoutTopic ? this.loops.get('') : undefined;
    const isFull = this.loops.size >= MAX_TOPICS;
    const replaced = unnamed ? '' : isFull ? this.topics.find((other) => this.loops.get(other)!.hasFailed) : undefined;
    if (isFull && replaced === undefined) throw tooManyTopics();

    const affected = [replaced, this.commandStore.state.provisional?.topic].filter((other) => other !== undefined);
    if (replaced !== undefined) this.loops.delete(replaced);
    this.commandStore.addTopic(topic, unnamed !== undefined);
    this.open(
      topic,
      now,
      unnamed && { state: { onConsumer: false, operatingPoint: unnamed.state.operatingPoint }, continued: false },
    );
    return affected.map((other) => ({ topic: other }));
  }

  private applyCommand(input: ControllerInput, now: number): TopicAction[] {
    const { topic } = input;
    const commands = this.commandsIn(input);
    this.changes++;
    const isProvisional = topic !== '' && !this.loops.has(topic) && this.loops.size === 1;
    const topics = !topic || isProvisional ? this.topics : this.loops.has(topic) ? [topic] : [];
    if (topic) this.setFor(topic, commands);
    else this.commandStore.setForAll(commands);
    if (isProvisional) this.commandStore.setProvisional(topics[0], commands);

    return topics.map((each) => {
      if (input.reset) this.reset(each, now);
      return { topic: each, ...this.loops.get(each)?.applyCommand(input, this.commandsOf(each)) };
    });
  }

  /** A loop whose sensor has failed is removed. This is how a user removes a topic that is no longer used. */
  private reset(topic: string, now: number): void {
    const loop = this.loops.get(topic)!;
    if (!loop.hasFailed || this.commandsOf(topic).manual) return loop.reset();
    if (this.loops.size === 1) this.open(topic, now);
    else this.loops.delete(topic);
  }

  private setFor(topic: string, commands: Commands): void {
    this.commandStore.setFor(topic, commands);
    if (this.commandStore.size <= 2 * MAX_TOPICS) return;
    for (const oldest of this.commandStore.topics) if (!this.loops.has(oldest)) return this.commandStore.drop(oldest);
  }

  private open(topic: string, now: number, saved?: Saved<SafeLoopState>): void {
    this.loops.set(topic, new SafeLoop(this.law, this.options, now, saved));
  }

  private commandsIn(input: ControllerInput): Commands {
    const { setpoint, enable, manualOutput, sensorTimeout } = input;
    const manual = enable === undefined ? undefined : !enable;
    return withoutUndefined({ setpoint, manual, manualOutput, sensorTimeout, ...this.gainsIn(input) });
  }

  /** A tuner's gains are converted to this controller's unit of time. */
  private gainsIn({ gains, tuning }: ControllerInput): Partial<Gains> | undefined {
    if (!gains || !tuning || tuning.timeBase === (this.options.timeBase ?? 'samples')) return gains;
    const unit = tuning.timeBase === 'samples' ? 1 / tuning.interval : tuning.interval;
    const { ki = 0, kd = 0 } = gains;
    return { ...gains, ki: ki * unit, kd: kd / unit };
  }

  private *entries(): Generator<TopicState> {
    for (const topic of new Set([...this.loops.keys(), ...this.commandStore.topics])) {
      yield { topic, commands: this.commandStore.ownOf(topic), loop: this.loops.get(topic)?.state };
    }
  }
}
