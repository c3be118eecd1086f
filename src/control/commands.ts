/** The settings that messages can change, and the values that apply to each topic. */
import type { Gains } from './law';

/** A setting that was not given is absent, never `undefined`. */
export interface Commands extends Partial<Gains> {
  setpoint?: number;
  manual?: boolean;
  manualOutput?: number;
  sensorTimeout?: number;
}

export interface SharedCommands {
  /** The commands that were sent to all topics. */
  shared: Commands;
  /**
   * The commands that came with an unknown topic, such as a slider's, while there was only one loop. That loop obeys them
   * until a reading shows that the unknown topic has its own sensor.
   */
  provisional?: { topic: string; commands: Commands };
}

export function withoutUndefined(commands: Commands): Commands {
  return Object.fromEntries(Object.entries(commands).filter(([, value]) => value !== undefined));
}

/** The order of priority is: a topic's own command, a provisional command, a shared command, and the entered value. */
export class CommandStore {
  private shared: Commands;
  private provisional: SharedCommands['provisional'];

  constructor(
    private readonly entered: Commands,
    saved: SharedCommands = { shared: {} },
    private readonly own = new Map<string, Commands>(),
  ) {
    [this.shared, this.provisional] = [saved.shared, saved.provisional];
  }

  get state(): SharedCommands {
    return { shared: this.shared, provisional: this.provisional };
  }

  /** The topics that have their own commands. The topic with the oldest command comes first. */
  get topics(): IterableIterator<string> {
    return this.own.keys();
  }

  get size(): number {
    return this.own.size;
  }

  ownOf(topic: string): Commands | undefined {
    return this.own.get(topic);
  }

  effectiveFor(topic: string, withProvisional = true): Commands {
    const provisional = withProvisional && this.provisional?.topic === topic ? this.provisional.commands : undefined;
    return { ...this.entered, ...this.shared, ...provisional, ...this.own.get(topic) };
  }

  setFor(topic: string, commands: Commands): void {
    const merged = { ...this.own.get(topic), ...commands };
    this.own.delete(topic);
    if (Object.keys(merged).length) this.own.set(topic, merged);
  }

  setForAll(commands: Commands): void {
    this.revert(Object.keys(commands));
    this.shared = { ...this.shared, ...commands };
  }

  setProvisional(topic: string, commands: Commands): void {
    const before = this.provisional?.topic === topic ? this.provisional.commands : undefined;
    this.provisional = { topic, commands: { ...before, ...commands } };
  }

  /** The topic has sent its first reading. With `takesOver`, it continues the loop that had no topic. */
  addTopic(topic: string, takesOver: boolean): void {
    if (this.own.has(topic)) this.provisional = undefined;
    if (!takesOver) return;
    this.provisional &&= { ...this.provisional, topic };
    this.setFor(topic, { ...this.own.get(''), ...this.own.get(topic) });
    this.own.delete('');
  }

  /** These settings go back to their entered values, for all topics. */
  revert(names: string[]): void {
    if (!names.length) return;
    const others = (commands: Commands): Commands =>
      Object.fromEntries(Object.entries(commands).filter(([name]) => !names.includes(name)));
    this.shared = others(this.shared);
    this.provisional &&= { ...this.provisional, commands: others(this.provisional.commands) };
    for (const [topic, commands] of this.own) {
      const kept = others(commands);
      if (Object.keys(kept).length) this.own.set(topic, kept);
      else this.own.delete(topic);
    }
  }

  drop(topic: string): void {
    this.own.delete(topic);
  }
}
