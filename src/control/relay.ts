/** Time proportioning: a level from 0 to 100 becomes a share of time for which a switch is on. */
import { briefSeconds, clamp } from '../values';
import { InputTimeout, type Saved, type TimeoutState } from './safety/input-timeout';
import { MAX_TOPICS, tooManyTopics } from './topics';

/** A pulse or a pause lasts at least this share of the cycle, so that a level of 0.01 does not make the relay chatter. */
const MIN_PULSE_SHARE = 0.01;
/** The relay waits this much longer than a controller, so that the controller's safe output arrives first. */
const GRACE_SECONDS = 5;
/** Until the input's interval is known, the timeout is two cycles, and at least this long. */
const MIN_FIRST_TIMEOUT_SECONDS = 40;

/** All are in seconds. */
export interface RelayOptions {
  cycle: number;
  minOn: number;
  minOff: number;
  inputTimeout?: number;
}

export interface RelayInput {
  level: number;
  /** The seconds within which its sender will send again, if the sender has said so. */
  validFor?: number;
}

export interface SwitchState {
  topic: string;
  level: number;
  on: boolean;
  /** When it last switched, if it ever has. */
  switchedAt?: number;
  validFor?: number;
  /** Why it was switched off. */
  failure?: string;
  timeout: TimeoutState;
}

export interface SwitchAction {
  topic: string;
  /** The state to send. It is absent if nothing has to be sent now. */
  on?: boolean;
  /** A fault that has just begun. */
  fault?: string;
}

/**
 * One switch. It is on for level × period, and off for the rest of the period. The period is the cycle, or longer if the
 * minimum times need that. At 10 % with a Min on time of 60 s, it is on for 60 s and off for 540 s. So the mean is always
 * the level. A new level applies at once.
 */
class Switch {
  private readonly current: Omit<SwitchState, 'timeout'>;
  private readonly timeout: InputTimeout;
  private sentAt = -Infinity;

  /** After a restart the switch is off. It is not known for how long, so Min off time starts again. */
  constructor(
    private readonly options: RelayOptions,
    topic: string,
    now: number,
    saved?: Saved<SwitchState>,
  ) {
    const fresh = { topic, level: 0, on: false, switchedAt: saved && now };
    this.current = saved?.continued ? { ...saved.state } : fresh;
    this.timeout = new InputTimeout(now, saved && { ...saved, state: saved.state.timeout });
  }

  get state(): SwitchState {
    return { ...this.current, timeout: this.timeout.state };
  }

  get dueAt(): number {
    const repeatAt = this.sentAt + 1000 * this.options.cycle;
    return Math.min(repeatAt, this.switchAt, this.current.level ? this.deadline : Infinity);
  }

  isUnused(now: number): boolean {
    const { on, level, switchedAt = -Infinity } = this.current;
    return !on && !level && now >= Math.max(this.deadline, switchedAt + 1000 * this.options.minOff);
  }

  set({ level, validFor }: RelayInput, now: number): void {
    Object.assign(this.current, { level: clamp(level, 0, 100), validFor, failure: undefined });
    this.timeout.recordMessage(now);
  }

  check(now: number): SwitchAction {
    const { current } = this;
    let fault: string | undefined;
    if (current.level && now >= this.deadline) {
      fault = `check what feeds the relay: no input for ${briefSeconds(this.timeoutSeconds)}, so it is off`;
      [current.level, current.failure] = [0, fault];
    }
    const switches = now >= this.switchAt;
    if (switches) [current.on, current.switchedAt] = [!current.on, now];
    if (!switches && now < this.sentAt + 1000 * this.options.cycle) return { topic: current.topic, fault };
    this.sentAt = now;
    return { topic: current.topic, on: current.on, fault };
  }

  private get timeoutSeconds(): number {
    const { cycle, inputTimeout } = this.options;
    const derived = this.timeout.seconds(Math.max(MIN_FIRST_TIMEOUT_SECONDS, 2 * cycle));
    return inputTimeout ?? Math.max(derived, this.current.validFor ?? 0) + GRACE_SECONDS;
  }

  private get deadline(): number {
    return this.timeout.since + 1000 * this.timeoutSeconds;
  }

  private get switchAt(): number {
    const { cycle, minOn, minOff } = this.options;
    const { on, level, switchedAt = -Infinity } = this.current;
    const share = (on ? level : 100 - level) / 100;
    const [min, otherMin] = on ? [minOn, minOff] : [minOff, minOn];
    if (share === 1) return Infinity;
    if (share === 0) return switchedAt + 1000 * min;
    const pulse = MIN_PULSE_SHARE * cycle;
    const period = Math.max(cycle, Math.max(min, pulse) / share, Math.max(otherMin, pulse) / (1 - share));
    return switchedAt + 1000 * share * period;
  }
}

/** One switch for each topic. `now` is monotonic, in milliseconds. */
export class Relay {
  private readonly switches = new Map<string, Switch>();

  constructor(
    private readonly options: RelayOptions,
    now: number,
    saved?: Saved<SwitchState[]>,
  ) {
    for (const state of saved?.state ?? []) {
      this.switches.set(state.topic, new Switch(options, state.topic, now, { state, continued: saved!.continued }));
    }
  }

  get topics(): string[] {
    return [...this.switches.keys()];
  }

  /** The switches to save. A switch that is off and gets no input is left out, unless it has a fault to show. */
  stateAt(now: number): SwitchState[] {
    return this.topics.filter((topic) => this.isSaved(topic, now)).map((topic) => this.stateOf(topic)!);
  }

  /** Whether `stateAt` includes this topic. */
  isSaved(topic: string, now: number): boolean {
    const target = this.switches.get(topic);
    return target !== undefined && (!target.isUnused(now) || target.state.failure !== undefined);
  }

  stateOf(topic: string): SwitchState | undefined {
    return this.switches.get(topic)?.state;
  }

  dueAt(topic: string): number {
    return this.switches.get(topic)?.dueAt ?? Infinity;
  }

  take(topic: string, input: RelayInput, now: number): SwitchAction[] {
    const isFull = !this.switches.has(topic) && this.switches.size >= MAX_TOPICS;
    const unused = isFull ? this.topics.find((other) => this.switches.get(other)!.isUnused(now)) : undefined;
    if (isFull && unused === undefined) throw tooManyTopics();
    const replaced = unused === undefined ? [] : this.remove([unused]);

    const target = this.switches.get(topic) ?? new Switch(this.options, topic, now);
    this.switches.set(topic, target);
    target.set(input, now);
    return [...replaced, target.check(now)];
  }

  /** Returns the actions of the topics whose deadline has passed. */
  check(now: number, topics = this.topics): SwitchAction[] {
    return topics.filter((topic) => this.dueAt(topic) <= now).map((topic) => this.switches.get(topic)!.check(now));
  }

  /** Switches these topics off at once, and forgets them. */
  remove(topics: string[]): SwitchAction[] {
    return topics.filter((topic) => this.switches.delete(topic)).map((topic) => ({ topic, on: false }));
  }
}
