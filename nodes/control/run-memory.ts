/** Saves state that contains times of the monotonic clock. Those times are valid after a deploy, but not after a restart. */
import { randomUUID } from 'node:crypto';
import * as v from 'valibot';
import type { State } from '../../src/runtime/state-file';
import { WakeTimer } from '../../src/runtime/wake-timer';
import type { Memory } from '../kit/memory';
import { keepSaving } from '../kit/saving';

const THIS_PROCESS = randomUUID();
/** The pause after a save, for each topic. Saving a topic takes about 30 µs, so saves use at most about 3 % of a core. */
const PAUSE_MS_PER_TOPIC = 1;

export const timeoutSchema = v.object({
  since: v.number(),
  restarted: v.boolean(),
  reportedAt: v.optional(v.number()),
  recentGaps: v.array(v.number()),
  longestGap: v.number(),
  heartbeat: v.number(),
  step: v.optional(v.number()),
  silence: v.optional(v.object({ seconds: v.number(), reports: v.number() })),
});

export function isContinued({ process }: { process?: string }): boolean {
  return process === THIS_PROCESS;
}

/** Writes the state each minute and at the end, if it has changed. */
export class RunMemory {
  private changed = false;
  private process: string | undefined = THIS_PROCESS;
  private pauseEndsAt = -Infinity;
  private readonly timer = new WakeTimer(() => this.saveSoon());
  private readonly stopSaving: () => Promise<void>;

  constructor(
    private readonly memory: Memory,
    private readonly state: () => State,
    private readonly topicCount: () => number,
  ) {
    this.stopSaving = keepSaving(memory, () => (this.changed ? this.takeState() : undefined));
  }

  saveLater(): void {
    this.changed = true;
  }

  /** Saves at once, or at the end of the pause that follows the previous save. */
  saveSoon(): void {
    this.changed = true;
    if (performance.now() < this.pauseEndsAt) return this.timer.wakeBy(this.pauseEndsAt);
    this.pauseEndsAt = performance.now() + PAUSE_MS_PER_TOPIC * this.topicCount();
    void this.memory.save(this.takeState());
  }

  /** The node has sent its safe output, so its next run must start as after a restart. */
  noteLeaving(): void {
    [this.process, this.changed] = [undefined, true];
  }

  close(): Promise<void> {
    this.timer.stop();
    return this.stopSaving();
  }

  private takeState(): State & { process?: string } {
    this.changed = false;
    return { ...this.state(), process: this.process };
  }
}
