import type { QueueState, StreamState } from './state';

export type StreamStart = 'first' | 'next' | Date;

export const OFFSET = 'x-stream-offset';

/**
 * A consumer's position in a stream, which the broker does not keep. Reading resumes at the oldest unsettled message.
 *
 * The queue's state can be saved at any moment, so only `record` writes to it, and it writes the whole position. A new
 * `next` beside an old `pending` would skip the messages that were in work at a crash.
 */
export class StreamPosition {
  private readonly state: StreamState;
  private readonly pending: Set<number>;
  private readonly isNew: boolean;
  private next: number | undefined;
  private hasReceived = false;

  constructor(
    queue: QueueState,
    private readonly start: StreamStart,
    now: number,
  ) {
    const setting = start instanceof Date ? start.toISOString() : start;
    this.isNew = queue.stream?.start !== setting;
    this.state = queue.stream = this.isNew ? { start: setting, startedAt: now, pending: [] } : queue.stream!;
    this.pending = new Set(this.state.pending);
    this.next = this.state.next;
  }

  get consumerArguments(): Record<string, unknown> {
    const { start } = this;
    const [oldest = this.next] = this.pending;
    if (oldest !== undefined) return { [OFFSET]: { '!': 'long', value: oldest } };
    if (start === 'first' || (start === 'next' && this.isNew)) return { [OFFSET]: start };

    // Asking for `next` again would skip what was published while the consumer was away.
    const time = start === 'next' ? this.state.startedAt : start.getTime();
    return { [OFFSET]: { '!': 'timestamp', value: Math.floor(time / 1000) } };
  }

  /** Returns whether the message still has to be worked on. */
  received(offset: number): boolean {
    if (!this.hasReceived) this.reconcile(offset);
    this.hasReceived = true;
    if (offset < (this.next ?? 0)) return this.pending.has(offset);
    this.next = offset + 1;
    this.pending.add(offset);
    return true;
  }

  settled(offset: number): void {
    this.pending.delete(offset);
  }

  /** Brings the queue's state up to date. */
  record(): void {
    Object.assign(this.state, { next: this.next, pending: [...this.pending] });
  }

  /**
   * The first message shows whether the stream has changed. If its offset is higher than requested, retention has
   * removed the messages between. If it is lower, the stream was deleted and declared again.
   */
  private reconcile(first: number): void {
    const { pending } = this;
    const [requested = this.next ?? 0] = pending;
    if (first < requested) this.next = undefined;
    for (const offset of pending) if (offset < first || first < requested) pending.delete(offset);
  }
}
