/** The settings that messages can change, and which of them are in force for each topic. */
import type { Gains } from './law';

/** A setting that was not given is absent, never `undefined`. */
export interface Commands extends Partial<Gains> {
  setpoint?: number;
  manual?: boolean;
  manualOutput?: number;
  sensorTimeout?: number;
}

export interface SharedCommands {
  /** Sent to all topics. */
  shared: Commands;
  /**
   * Sent, while there was one loop, with a topic that is not the sensor's, such as that of a slider. That loop follows
   * them, until such a topic turns out to have a sensor of its own.
   */
  borrowed?: { topic: string; commands: Commands };
}

export function withoutUndefined(commands: Commands): Commands {
  return Object.fromEntries(Object.entries(commands).filter(([, value]) => value !== undefined));
}

/** For each setting, a topic's own command comes first, then a borrowed one, then a shared one, then the entered value. */
export class CommandBook {
  private shared: Commands;
  private borrowed: SharedCommands['borrowed'];

  constructor(
    private readonly entered: Commands,
    saved: SharedCommands = { shared: {} },
    private readonly own = new Map<string, Commands>(),
  ) {
    [this.shared, this.borrowed] = [saved.shared, saved.borrowed];
  }

  get state(): SharedCommands {
    return { shared: this.shared, borrowed: this.borrowed };
  }

  /** The topics that have commands of their own, the least recently commanded first. */
  get topics(): IterableIterator<string> {
    return this.own.keys();
  }

  get size(): number {
    return this.own.size;
  }

  ownOf(topic: string): Commands | undefined {
    return this.own.get(topic);
  }

  inForce(topic: string, withBorrowed = true): Commands {
    const borrowed = withBorrowed && this.borrowed?.topic === topic ? this.borrowed.commands : undefined;
    return { ...this.entered, ...this.shared, ...borrowed, ...this.own.get(topic) };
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

  lendTo(topic: string, commands: Commands): void {
    const before = this.borrowed?.topic === topic ? this.borrowed.commands : undefined;
    this.borrowed = { topic, commands: { ...before, ...commands } };
  }

  /** The topic has sent its first reading. With `takesOver`, it continues the loop that had no topic. */
  introduce(topic: string, takesOver: boolean): void {
    if (this.own.has(topic)) this.borrowed = undefined;
    if (!takesOver) return;
    this.borrowed &&= { ...this.borrowed, topic };
    this.setFor(topic, { ...this.own.get(''), ...this.own.get(topic) });
    this.own.delete('');
  }

  /** These settings go back to their entered values, for all topics. */
  revert(names: string[]): void {
    if (!names.length) return;
    const others = (commands: Commands): Commands =>
      Object.fromEntries(Object.entries(commands).filter(([name]) => !names.includes(name)));
    this.shared = others(this.shared);
    this.borrowed &&= { ...this.borrowed, commands: others(this.borrowed.commands) };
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
