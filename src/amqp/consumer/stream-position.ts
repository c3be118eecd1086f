import type { QueueState, StreamState } from './state';

export type StreamStart = 'first' | 'next' | Date;

export const OFFSET = 'x-stream-offset';

/** Where a consumer is in a stream, which keeps no place for it. Reading resumes at the oldest unsettled message. */
export class StreamPosition {
  private readonly state: StreamState;
  private readonly pending: Set<number>;
  private readonly isNew: boolean;
  private begun = false;

  constructor(
    queue: QueueState,
    private readonly start: StreamStart,
    now: number,
  ) {
    const setting = start instanceof Date ? start.toISOString() : start;
    this.isNew = queue.stream?.start !== setting;
    this.state = queue.stream = this.isNew ? { start: setting, startedAt: now, pending: [] } : queue.stream!;
    this.pending = new Set(this.state.pending);
  }

  get consumerArguments(): Record<string, unknown> {
    const { start } = this;
    const { next, startedAt } = this.state;
    const [oldest = next] = this.pending;
    if (oldest !== undefined) return { [OFFSET]: { '!': 'long', value: oldest } };
    if (start === 'first' || (start === 'next' && this.isNew)) return { [OFFSET]: start };

    // `next` once more would skip what was published while the consumer was away.
    const time = start === 'next' ? startedAt : start.getTime();
    return { [OFFSET]: { '!': 'timestamp', value: Math.floor(time / 1000) } };
  }

  /** Returns whether the message is still to be worked on. */
  received(offset: number): boolean {
    const { state, pending } = this;
    if (!this.begun) this.reconcile(offset);
    if (offset < (state.next ?? 0)) return pending.has(offset);
    state.next = offset + 1;
    pending.add(offset);
    return true;
  }

  settled(offset: number): void {
    this.pending.delete(offset);
  }

  /** Brings the queue's state up to date. */
  record(): void {
    this.state.pending = [...this.pending];
  }

  /**
   * The first message shows whether the stream is as it was left. If it is later than was asked for, retention has taken
   * those between; if earlier, the stream has been made anew.
   */
  private reconcile(first: number): void {
    const { state, pending } = this;
    this.begun = true;
    const [asked = state.next ?? 0] = pending;
    if (first < asked) state.next = undefined;
    for (const offset of pending) if (offset < first || first < asked) pending.delete(offset);
  }
}
