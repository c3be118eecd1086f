import { TokenBucket } from './token-bucket';
import type { OutputLine } from './types';

/** Enough for a stack trace. */
export const LAST_LINES = 20;
/** Lines for a whole fleet. A debug node and the editor can keep up with this rate. */
const FLEET_RATE = { perSecond: 100, burst: 500 };

/** Keeps each instance's last lines, and holds what a fleet passes on within a rate. */
export class OutputLog {
  readonly listeners = new Set<(output: OutputLine) => void>();
  private readonly tails = new Map<string, { lines: string[]; skipped: boolean }>();
  private readonly bucket = new TokenBucket(FLEET_RATE);

  add(output: OutputLine): void {
    const tail = this.tails.get(output.id) ?? { lines: [], skipped: false };
    this.tails.set(output.id, tail);
    if (tail.lines.push(output.line) > LAST_LINES) tail.lines.shift();

    const passed = tail.skipped ? { ...output, skipped: true } : output;
    tail.skipped = !this.bucket.take(1);
    if (!tail.skipped) for (const listener of this.listeners) listener(passed);
  }

  lastLines(id: string): string[] {
    return [...(this.tails.get(id)?.lines ?? [])];
  }

  forget(id: string): void {
    this.tails.delete(id);
  }
}
