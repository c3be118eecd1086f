/** Commands that a live fleet has received, and cannot pass to a supervisor yet because it may not act. */
import type { Supervisor } from './core/supervisor';
import type { Cause } from './types';

export class PendingCommands {
  private start = false;
  private count: { count: number; cause: Cause } | undefined;

  addStart(): void {
    this.start = true;
  }

  /** A policy decides again at its next sample, so only a command is kept. */
  addCount(count: number, cause: Cause): void {
    if (cause.by === 'command') this.count = { count, cause: { ...cause, increment: undefined } };
  }

  clear(): void {
    this.start = false;
    this.count = undefined;
  }

  passTo(supervisor: Supervisor): void {
    if (this.start) supervisor.start();
    if (this.count) supervisor.resize(this.count.count, this.count.cause);
    this.clear();
  }
}
