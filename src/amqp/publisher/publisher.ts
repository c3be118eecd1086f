import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Message } from '../../messages';
import { reasonOf } from '../../values';
import type { Broker } from '../broker';
import { deliveryState, keepAlive } from '../consumer/settlement';
import { fixedRoutingKey, outgoingOf, type Outgoing, type OutgoingOptions } from '../outgoing';
import { waitAtMost } from '../wait';
import { SendQueue, type UnsentMessage } from './send-queue';
import type { Segments } from './segments';
import { Sender, type SenderOptions } from './sender';
import { WINDOW } from './window';

export interface PublisherOptions extends OutgoingOptions, SenderOptions {
  /** The most messages that may wait in memory only. */
  buffer: number;
  /** Without one, messages wait in memory. */
  disk: { segments: Segments; limitBytes: number } | undefined;
}

export interface PublisherListener {
  confirmed(msg: Message): void;
  /** A message from the outbox has been given up. Any other rejects the promise of `publish`. */
  failed(reason: string, msg: Message): void;
  /** The state, the fault or one of the counts has changed. */
  changed(): void;
  warn(text: string): void;
}

/** A message is stored when it has waited one to two of these, which leaves half of a second for the write. */
const TICK_MS = 250;
/** What is stored at a time, in a few ms. It is also what gathers in memory while the broker is away. */
const BATCH = { count: 1000, bytes: 4 * 2 ** 20 };
/** Memory for bodies: past the first they are stored at once, and past the second refused. */
const MEMORY_BYTES = { store: 64 * 2 ** 20, most: 256 * 2 ** 20 };
/** What has been sent has this long to be confirmed when the node closes, so that it is not sent twice. */
const GRACE_MS = 3000;
/** Longer than a busy disk or a slow uplink holds up a confirm, and shorter than heartbeats take to notice a dead peer. */
const STALLED_MS = 5000;
/** A Catch node can swallow a failure, so the log hears of them too, this far apart at least. */
const FAILURE_LOG_MS = 60_000;

/** Store and forward: publishes in order, at least once, and keeps on disk what the broker does not confirm promptly. */
export class Publisher {
  confirmed = 0;
  failed = 0;
  private readonly sender: Sender<UnsentMessage>;
  private readonly backlog: SendQueue;
  private readonly routingKey: string;
  private readonly timer = setInterval(() => this.tick(), TICK_MS).unref();
  /** The time of the last tick, which spares each message a reading of the clock. */
  private now = performance.now();
  private progressAt = this.now;
  private storing: NodeJS.Immediate | undefined;
  private feeding = false;
  private phase: 'running' | 'finishing' | 'storing' | 'closed' = 'running';
  private finished: (() => void) | undefined;
  private failureLoggedAt = -Infinity;

  constructor(
    broker: Broker,
    private readonly options: PublisherOptions,
    private readonly listener: PublisherListener,
  ) {
    this.routingKey = fixedRoutingKey(options);
    this.backlog = new SendQueue(options.disk, {
      deliveryState,
      refused: (entry, reason) => this.end(entry, noRoom(reason)),
      changed: () => this.feed(),
      warn: (text) => listener.warn(text),
    });
    this.sender = new Sender(broker, options, {
      settled: (entry, failure) => this.settled(entry, failure),
      changed: () => listener.changed(),
      lost: (reason) => listener.warn(`reconnecting: ${reason}`),
    });
  }

  get state(): Sender<UnsentMessage>['state'] {
    return this.sender.state;
  }

  get fault(): string | undefined {
    return this.sender.fault;
  }

  /** Messages have waited for seconds, and none has been answered. */
  get stalled(): boolean {
    return this.now - this.progressAt > STALLED_MS;
  }

  get waiting(): number {
    return this.backlog.length;
  }

  get outbox(): { bytes: number; fault: string | undefined } | undefined {
    return this.backlog.outbox;
  }

  /** Resolves when the message is confirmed, or is on disk and out of memory. */
  publish(msg: Message): Promise<void> {
    const outgoing = this.accept(msg);
    return new Promise((resolve, reject) => {
      const done = (failure?: string): void => (failure ? reject(new Error(failure)) : resolve());
      this.backlog.add({ outgoing, msg, delayed: false, acceptedAt: this.now, sequence: undefined, done });
      this.feed();
    });
  }

  /** Resolves with the number of messages that stay in the outbox. */
  async close(): Promise<number> {
    const { backlog, sender } = this;
    this.phase = 'finishing';
    if (backlog.inHand.size && sender.state !== 'away' && !this.stalled) {
      await waitAtMost(new Promise<void>((resolve) => (this.finished = resolve)), GRACE_MS);
    }
    this.phase = 'storing';
    // Messages that were already on the wire to this node arrive in the next turn.
    await Promise.all([sender.close(), nextTurn()]);
    clearInterval(this.timer);
    clearImmediate(this.storing);

    backlog.reviewHeld();
    while (this.storeBatch(Infinity, true)) await backlog.outbox?.settled();
    backlog.release();
    await backlog.outbox?.settled();
    this.phase = 'closed';
    return this.abandon(backlog.drain()) + (backlog.outbox?.unread ?? 0);
  }

  private accept(msg: Message): Outgoing {
    try {
      if (this.phase === 'closed') throw new Error('Not published: the publisher has stopped');
      const outgoing = outgoingOf(msg, this.options);
      this.makeRoom(outgoing.content.length);
      return outgoing;
    } catch (error) {
      this.countFailure(reasonOf(error));
      throw error;
    }
  }

  private makeRoom(bytes: number): void {
    const { inMemory, fresh, outbox } = this.backlog;
    const { buffer } = this.options;
    const gathered = fresh.length >= BATCH.count && this.sender.state !== 'open';
    if (gathered || inMemory.count >= buffer || inMemory.bytes > MEMORY_BYTES.store) this.storeBatch(Infinity);
    if (inMemory.count < buffer && inMemory.bytes + bytes <= MEMORY_BYTES.most) return;

    const advice = outbox?.fault ?? (outbox ? 'Raise Buffer' : 'Turn Outbox on, or raise Buffer');
    const limit = inMemory.count < buffer ? `${MEMORY_BYTES.most / 2 ** 20} MB` : `${buffer} messages`;
    throw new Error(`${advice}: not published, since the buffer of ${limit} is full`);
  }

  /** Hands the sender a window's worth. */
  private feed(): void {
    const { backlog, sender, routingKey } = this;
    // The sender settles at once a message that it cannot encode, which would come back here.
    if (this.feeding || this.phase === 'storing' || this.phase === 'closed') return;
    this.feeding = true;
    while (backlog.inHand.size < WINDOW.count && backlog.inHandBytes < WINDOW.bytes) {
      if (this.phase === 'finishing' && backlog.outbox?.unread) break;
      const entry = backlog.next();
      if (!entry) break;
      // A stored message follows the node's present settings, so that mending them gets it through.
      if (routingKey) entry.outgoing.routingKey = routingKey;
      if (this.options.destination === 'broadcast') entry.outgoing.properties.mandatory = false;
      sender.send(entry);
    }
    this.feeding = false;
    if (!backlog.inHand.size) this.finished?.();
    this.listener.changed();
  }

  private settled(entry: UnsentMessage, failure: string | undefined): void {
    this.progressAt = this.now;
    this.backlog.remove(entry);
    this.end(entry, failure);
    this.feed();
  }

  private end({ msg, done }: UnsentMessage, failure: string | undefined): void {
    if (failure) {
      this.countFailure(failure);
      if (!done) this.listener.failed(failure, msg);
    } else {
      this.confirmed++;
      this.listener.confirmed(msg);
    }
    done?.(failure);
  }

  private countFailure(reason: string): void {
    this.failed++;
    if (this.now - this.failureLoggedAt < FAILURE_LOG_MS) return;
    this.failureLoggedAt = this.now;
    this.listener.warn(`${reason} (${this.failed} not published so far)`);
  }

  private tick(): void {
    const { backlog, sender } = this;
    // Entries bear the time of the tick before them, so those before the last tick have waited a whole one.
    const overdue = this.now - 1;
    this.now = performance.now();
    const busy = backlog.length > 0 || backlog.outbox?.fault !== undefined;
    if (busy) {
      for (const entry of sender.withdraw(({ msg, sequence }) => sequence === undefined && isReturned(msg))) {
        backlog.remove(entry);
        entry.done?.();
      }
      // The wait for this broker is no fault of a delivery, and must not use up its attempts.
      for (const { msg } of [...backlog.inHand, ...backlog.reviewHeld()]) keepAlive(msg);
      this.storeOverdue(overdue);
      if (sender.state === 'away') this.refuseUnstored(overdue);
    } else {
      this.progressAt = this.now;
    }
    backlog.release();
    if (busy) this.feed();
  }

  private storeOverdue(acceptedBy: number): void {
    clearImmediate(this.storing);
    if (this.storeBatch(acceptedBy)) this.storing = setImmediate(() => this.storeOverdue(acceptedBy));
  }

  /** Those in hand that the outbox had no room for go to Catch as fresh ones do, since a crash would lose them unseen. */
  private refuseUnstored(acceptedBy: number): void {
    const fault = this.backlog.outbox?.fault;
    if (!fault) return;
    const isUnstored = ({ sequence, acceptedAt, msg }: UnsentMessage): boolean =>
      sequence === undefined && acceptedAt <= acceptedBy && deliveryState(msg) === 'gone';
    for (const entry of this.sender.withdraw(isUnstored)) {
      this.backlog.remove(entry);
      this.end(entry, noRoom(fault));
    }
  }

  /** Returns whether there may be more to store. */
  private storeBatch(acceptedBy: number, mayStay = this.sender.state === 'open'): boolean {
    const { backlog } = this;
    backlog.storeInHand(acceptedBy);
    for (let count = 0, bytes = 0; count < BATCH.count && bytes < BATCH.bytes; count++) {
      const entry = backlog.fresh.peek();
      if (!entry || entry.acceptedAt > acceptedBy || !backlog.storeFresh(mayStay)) return false;
      bytes += entry.outgoing.content.length;
    }
    return true;
  }

  /** Ends what is left in memory at a close, and returns how many of those have a copy in the outbox. */
  private abandon(entries: UnsentMessage[]): number {
    const lost = new Set(
      entries.filter(({ msg, sequence }) => sequence === undefined && deliveryState(msg) === 'gone'),
    );
    const advice = this.backlog.outbox?.fault ?? 'Use an outbox to keep waiting messages';
    if (lost.size) this.listener.warn(`${advice}: ${lost.size} were still unconfirmed when the publisher stopped`);
    for (const entry of entries) entry.done?.(lost.has(entry) ? `${advice}: the publisher stopped first` : undefined);
    return entries.filter(({ sequence }) => sequence !== undefined).length;
  }
}

function noRoom(fault: string): string {
  return `${fault}, so this message is not published`;
}

function isReturned(msg: Message): boolean {
  return deliveryState(msg) === 'returned';
}
