/**
 * All that a publisher has accepted and the broker has not confirmed. Each message is in one lane. It begins in
 * memory, is written to its lane's list when it has waited too long, and leaves memory unless it is in flight.
 */
import { listName, OVER_LIMIT, partsOfName, type Limit, type ListName } from '../../disk/protocol';
import { pagesOf } from '../../disk/reader';
import type { DiskStore, StoredRecord } from '../../disk/store';
import type { Message } from '../../messages';
import { reasonOf } from '../../values';
import { Lane } from './lane';
import { decodePublished, encodePublished, memoryOf, type OutboxEntry } from './entry';
import type { Deliveries } from './types';

/** The most stored messages whose HTTP request is kept open, to be answered when they are confirmed. */
const MAX_OPEN_REQUESTS = 10_000;

export function outboxAccount(nodeId: string): string {
  return `outbox ${encodeURIComponent(nodeId)}`;
}

export function listsOf(store: DiskStore, account: string): ListName[] {
  return store.isOpen ? store.lists.filter((list) => list.startsWith(`${account}/`)) : [];
}

export class Outbox {
  readonly main: Lane;
  private readonly laneByList = new Map<ListName, Lane>();
  /** In the order in which they came. */
  private readonly inMemory = new Set<OutboxEntry>();
  private readonly onlyInMemory = { count: 0, bytes: 0 };
  private readonly openRequests = new Map<number, Message>();
  private refusal: { advice: string; atBytes: number } | undefined;
  private resumed: Lane[];
  private hasOpened = false;

  /** Without a `limit`, no new message is stored. `changed` hears that a lane may have more to give. */
  constructor(
    private readonly store: DiskStore,
    private readonly account: string,
    private readonly limit: Limit | undefined,
    private readonly changed: () => void,
  ) {
    this.main = this.laneOf(listName(account, 'main'));
    this.resumed = [this.main];
    if (store.isOpen) this.reload();
  }

  /** The lanes that were not paused at the last `resume`. The main lane is last, since only it can fill the window. */
  get turns(): readonly Lane[] {
    return this.resumed;
  }

  get lanes(): Lane[] {
    return [...this.laneByList.values()];
  }

  get laneCount(): number {
    return this.laneByList.size;
  }

  get entries(): OutboxEntry[] {
    return [...this.inMemory];
  }

  get length(): number {
    return this.lanes.reduce((sum, lane) => sum + lane.length, 0);
  }

  /** What a crash would lose. */
  get unstored(): Readonly<{ count: number; bytes: number }> {
    return this.onlyInMemory;
  }

  /** The stored messages that are in memory too. */
  get loadedCount(): number {
    return this.inMemory.size - this.onlyInMemory.count;
  }

  get bytes(): number {
    return this.lanes.reduce((sum, { list }) => sum + this.store.sizeOf(list).bytes, 0);
  }

  /** Why the last messages were not stored, until there is room again. */
  get fault(): string | undefined {
    if (this.refusal && (this.bytes < this.refusal.atBytes || !this.length)) this.refusal = undefined;
    return this.refusal?.advice;
  }

  /** Finds the messages that the store holds. Newer messages are ordered after them, even if the clock was wrong. */
  reload(): void {
    for (const list of listsOf(this.store, this.account)) this.laneOf(list).reload();
    if (!this.hasOpened) for (const entry of this.inMemory) entry.position = this.store.clock.now();
    this.hasOpened = true;
  }

  findLane(kind: string, name?: string): Lane | undefined {
    return this.laneByList.get(listName(this.account, kind, name));
  }

  openLane(kind: string, name?: string): Lane {
    return this.laneOf(listName(this.account, kind, name));
  }

  private laneOf(list: ListName): Lane {
    let lane = this.laneByList.get(list);
    if (!lane) {
      const listener = { load: (record: StoredRecord) => this.load(list, record), changed: this.changed };
      lane = new Lane(this.store, list, partsOfName(list).kind === 'main', listener);
      this.laneByList.set(list, lane);
    }
    return lane;
  }

  /** Ends each lane's pause if it is over by the time that `timeFor` gives, and closes the lanes that are empty. */
  resume(timeFor: (lane: Lane) => number): void {
    for (const lane of this.lanes) {
      lane.resumeBy(timeFor(lane));
      if (lane.isEmpty && !lane.isMain) this.laneByList.delete(lane.list);
    }
    this.resumed = [...this.lanes.filter((lane) => !lane.isMain && !lane.isPaused), this.main];
  }

  /** An unacked delivery waits in memory, and its ack timeout does not run. Once it is settled, it is like any other. */
  review(deliveries: Deliveries): void {
    const returned = new Set<OutboxEntry>();
    for (const entry of this.inMemory) {
      if (!entry.isUnacked) continue;
      const state = deliveries.stateOf(entry.msg);
      if (state === 'unacked') deliveries.keepAlive(entry.msg);
      else if (state === 'returned') returned.add(entry);
      else entry.isUnacked = false;
    }
    for (const lane of returned.size ? this.lanes : []) {
      for (const entry of lane.extract((each) => returned.has(each))) this.remove(entry);
    }
  }

  /** The message is no longer in flight. Returns the lane that it came from. */
  endSending({ list }: OutboxEntry): Lane {
    const lane = this.laneOf(list);
    lane.endSending();
    return lane;
  }

  add({ outgoing, msg, isUnacked, done }: Pick<OutboxEntry, 'outgoing' | 'msg' | 'isUnacked' | 'done'>): void {
    const position = this.store.clock.now();
    const entry = { outgoing, msg, isUnacked, done, position, list: this.main.list, storedIn: undefined };
    this.inMemory.add(entry);
    this.count(entry, 1);
    this.main.add(entry);
  }

  /** Puts a message that has left its lane into this one, at its old position. */
  putBack(entry: OutboxEntry, lane: Lane): void {
    entry.list = lane.list;
    lane.add(entry);
  }

  /** Forgets a message that has left its lane, and deletes its record. */
  remove(entry: OutboxEntry, failure?: string): void {
    this.inMemory.delete(entry);
    if (entry.storedIn) this.removeRecord(entry.storedIn, entry.position);
    else this.count(entry, -1);
    entry.done?.(failure);
  }

  /**
   * Stores the messages that match, and frees their memory. With no room on disk a message fails, unless it is in
   * flight or `mayStay`. One call runs at a time.
   */
  async save(matches: (entry: OutboxEntry) => boolean, mayStay: (entry: OutboxEntry) => boolean): Promise<void> {
    if (!this.store.isOpen || !this.hasOpened) return;
    const due = this.entries.filter((entry) => !entry.isUnacked && (this.limit ?? entry.storedIn) && matches(entry));
    const unwritten = due.filter(({ storedIn, list }) => storedIn !== list);
    const refusals = new Map<OutboxEntry, string>();
    await Promise.all(
      unwritten.map((entry) => this.write(entry).catch((error) => refusals.set(entry, this.explain(error)))),
    );
    const [advice] = refusals.values();
    if (unwritten.length) this.refusal = advice ? { advice, atBytes: this.bytes } : undefined;

    const fails = (entry: OutboxEntry): boolean => !entry.storedIn && refusals.has(entry) && !mayStay(entry);
    for (const list of new Set(due.map((entry) => entry.list))) {
      for (const entry of this.laneOf(list).extract((each) => each.storedIn === list || fails(each))) {
        if (entry.storedIn) this.unload(entry);
        else this.remove(entry, `${refusals.get(entry)}, so this message is not published`);
      }
    }
  }

  /** Deletes a lane's messages, except unacked deliveries and those in flight. Returns how many. */
  async discard(lane: Lane): Promise<number> {
    const dropped = lane.extract(({ isUnacked }) => !isUnacked);
    const count = dropped.length + lane.unread;
    for (const entry of dropped) this.remove(entry);
    await this.store.flush();
    for await (const records of this.store.isOpen ? pagesOf(this.store, lane.list) : []) {
      for (const { position } of records) {
        this.openRequests.delete(position);
        this.removeRecord(lane.list, position);
      }
      await this.store.flush();
      lane.reload();
    }
    return count;
  }

  private async write(entry: OutboxEntry): Promise<void> {
    const { list, position, storedIn } = entry;
    const replaces = storedIn && { list: storedIn, position };
    const limit = storedIn ? undefined : this.limit;
    await this.store.put({ list, position, limit, replaces, encode: () => encodePublished(entry) });

    if (storedIn) this.laneOf(storedIn).recordRemoved(position);
    this.laneOf(list).recordInMemory(position);
    if (!this.inMemory.has(entry)) return this.removeRecord(list, position);
    if (!storedIn) this.count(entry, -1);
    entry.storedIn = list;
  }

  private load(list: ListName, { position, bytes }: StoredRecord): OutboxEntry {
    const { outgoing, msg: storedMsg } = decodePublished(bytes);
    const msg = this.openRequests.get(position) ?? storedMsg;
    this.openRequests.delete(position);
    const entry = { outgoing, msg, isUnacked: false, done: undefined, position, list, storedIn: list };
    this.inMemory.add(entry);
    return entry;
  }

  private unload(entry: OutboxEntry): void {
    const { msg, position, list } = entry;
    if (msg.res !== undefined && this.openRequests.size < MAX_OPEN_REQUESTS) this.openRequests.set(position, msg);
    this.inMemory.delete(entry);
    this.laneOf(list).recordOnlyOnDisk(position);
    entry.done?.();
  }

  private removeRecord(list: ListName, position: number): void {
    this.store.remove({ list, position }, () => this.laneByList.get(list)?.recordRemoved(position));
  }

  private explain(refusal: unknown): string {
    if (reasonOf(refusal) !== OVER_LIMIT) return reasonOf(refusal);
    return `Raise Outbox limit: the outbox is full at ${this.limit!.bytes / 2 ** 20} MB`;
  }

  private count({ outgoing }: OutboxEntry, sign: 1 | -1): void {
    this.onlyInMemory.count += sign;
    this.onlyInMemory.bytes += sign * memoryOf(outgoing);
  }
}
