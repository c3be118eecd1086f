/**
 * All that a publisher has accepted and the broker has not confirmed. In the order of sending, a message is
 *
 *     in hand (with the sender)  ←  in the outbox, or held beside it  ←  fresh (in memory)
 *
 * `store` moves the fresh ones to the outbox, having first given it a safety copy of those in hand. A delivery that is
 * unacked in its own queue is held in memory instead, and keeps its place in line.
 */
import type { Message } from '../../messages';
import { reasonOf } from '../../values';
import { Fifo } from '../fifo';
import { Outbox } from './outbox';
import type { Segments } from './segments';
import type { Parcel } from './sender';
import { readStored, storedBytes } from './stored';

export interface UnsentMessage extends Parcel {
  msg: Message;
  /** Milliseconds, on the publisher's clock. */
  acceptedAt: number;
  /** Its record in the outbox. */
  sequence?: number;
  /** For a held delivery, the sequence number of the record that comes after it. */
  before?: number;
  /** Ends the input that brought it. One that was read from the outbox has none. */
  done?: (failure?: string) => void;
}

export interface BacklogListener {
  /** `unacked`: the broker still has it. `returned`: it will come again. `gone`: this is the only copy. */
  deliveryState(msg: Message): 'unacked' | 'returned' | 'gone';
  /** The entry has left the backlog, for want of room. */
  refused(entry: UnsentMessage, reason: string): void;
  /** `next` may have more to give. */
  changed(): void;
  warn(text: string): void;
}

/** The most stored messages whose HTTP request is kept open, to be answered when they are confirmed. */
const MOST_OPEN_REQUESTS = 10_000;

export class SendQueue {
  readonly outbox: Outbox | undefined;
  /** Oldest first. */
  readonly inHand = new Set<UnsentMessage>();
  inHandBytes = 0;
  readonly fresh = new Fifo<UnsentMessage>();
  /** What has no record in the outbox. */
  readonly inMemory = { count: 0, bytes: 0 };
  private readonly held = new Fifo<UnsentMessage>();
  private readonly writing = new Fifo<UnsentMessage>();
  private readonly openRequests = new Map<number, Message>();

  constructor(
    disk: { segments: Segments; limitBytes: number } | undefined,
    private readonly listener: BacklogListener,
  ) {
    this.outbox =
      disk &&
      new Outbox(disk.segments, disk.limitBytes, {
        written: (end) => this.written(end),
        writeFailed: () => this.writeFailed(),
        loaded: () => listener.changed(),
        warn: (text) => listener.warn(text),
      });
  }

  get length(): number {
    return this.inHand.size + (this.outbox?.unread ?? 0) + this.held.length + this.fresh.length;
  }

  add(entry: UnsentMessage): void {
    this.fresh.push(entry);
    this.count(entry, 1);
  }

  /** Takes the next message in hand, if it is at hand. */
  next(): UnsentMessage | undefined {
    const { outbox, held } = this;
    const storedFirst = outbox?.unread && (held.peek()?.before ?? Infinity) > outbox.cursor;
    const entry = storedFirst ? this.read(outbox) : (held.shift() ?? this.fresh.shift());
    if (!entry) return undefined;
    this.inHand.add(entry);
    this.inHandBytes += entry.outgoing.content.length;
    return entry;
  }

  /** A message in hand is done with. */
  remove(entry: UnsentMessage): void {
    this.inHand.delete(entry);
    this.inHandBytes -= entry.outgoing.content.length;
    if (entry.sequence === undefined) this.count(entry, -1);
    entry.sequence = undefined;
  }

  /** Frees the records of what is done with. */
  release(): void {
    let oldest = this.outbox?.cursor ?? 0;
    for (const { sequence = Infinity } of this.inHand) oldest = Math.min(oldest, sequence);
    this.outbox?.release(oldest);
  }

  /** Copies to the outbox those in hand that were accepted by this time. */
  storeInHand(acceptedBy: number): void {
    for (const entry of this.inHand) {
      if (entry.sequence !== undefined || entry.acceptedAt > acceptedBy) continue;
      if (this.listener.deliveryState(entry.msg) === 'gone' && !this.append(entry, true)) return;
    }
  }

  /**
   * Moves the oldest fresh message out of memory, after `storeInHand`. With no room it is refused, or if it `mayStay` and
   * has no stored one to wait for, left where it is. Returns whether it has moved.
   */
  storeFresh(mayStay: boolean): boolean {
    const { outbox, fresh } = this;
    const entry = fresh.peek();
    if (!outbox || !entry) return false;
    if (this.listener.deliveryState(entry.msg) !== 'gone') {
      entry.before = outbox.end;
      this.held.push(entry);
    } else if (!this.append(entry, false)) {
      if (mayStay && !outbox.unread) return false;
      this.count(entry, -1);
      this.listener.refused(entry, outbox.fault!);
    }
    fresh.shift();
    return true;
  }

  /**
   * Lets go of the held deliveries that will come again, and returns those that are unacked. One that has been acked is
   * fresh again, to be stored, and so are those behind it, which must not overtake it.
   */
  reviewHeld(): UnsentMessage[] {
    const [unacked, stillHeld, freshAgain]: UnsentMessage[][] = [[], [], []];
    for (let entry = this.held.shift(); entry; entry = this.held.shift()) {
      const state = this.listener.deliveryState(entry.msg);
      if (state === 'returned') {
        this.count(entry, -1);
        entry.done?.();
        continue;
      }
      if (state === 'unacked') unacked.push(entry);
      (state === 'gone' || freshAgain.length ? freshAgain : stillHeld).push(entry);
    }
    for (const entry of stillHeld) this.held.push(entry);
    for (const entry of freshAgain.reverse()) this.fresh.unshift(entry);
    return unacked;
  }

  /** Takes out all that is in memory. */
  drain(): UnsentMessage[] {
    const entries = [...this.inHand];
    for (const queue of [this.held, this.fresh]) while (queue.length) entries.push(queue.shift()!);
    return entries;
  }

  private append(entry: UnsentMessage, inHand: boolean): boolean {
    entry.sequence = this.outbox?.append(storedBytes(entry), inHand);
    if (entry.sequence === undefined) return false;
    this.count(entry, -1);
    this.writing.push(entry);
    return true;
  }

  private written(end: number): void {
    const { writing, openRequests } = this;
    while (writing.length && (writing.peek()!.sequence ?? -1) < end) {
      const entry = writing.shift()!;
      const { sequence, msg } = entry;
      if (sequence === undefined || this.inHand.has(entry)) continue;
      if (msg.res !== undefined && openRequests.size < MOST_OPEN_REQUESTS) openRequests.set(sequence, msg);
      entry.done?.();
    }
    this.listener.changed();
  }

  private writeFailed(): void {
    const unsent: UnsentMessage[] = [];
    for (let entry = this.writing.shift(); entry; entry = this.writing.shift()) {
      if (entry.sequence === undefined) continue;
      entry.sequence = undefined;
      this.count(entry, 1);
      if (!this.inHand.has(entry)) unsent.push(entry);
    }
    for (const entry of unsent.reverse()) this.fresh.unshift(entry);
    this.listener.changed();
  }

  private read(outbox: Outbox): UnsentMessage | undefined {
    for (let record = outbox.read(); record; record = outbox.read()) {
      const { sequence, body } = record;
      const open = this.openRequests.get(sequence);
      if (open) this.openRequests.delete(sequence);
      try {
        const { outgoing, msg } = readStored(body);
        return { outgoing, msg: open ?? msg, delayed: true, acceptedAt: 0, sequence };
      } catch (error) {
        this.listener.warn(`A message that cannot be read from the outbox is left out: ${reasonOf(error)}`);
      }
    }
    return undefined;
  }

  private count({ outgoing }: UnsentMessage, sign: 1 | -1): void {
    this.inMemory.count += sign;
    this.inMemory.bytes += sign * outgoing.content.length;
  }
}
