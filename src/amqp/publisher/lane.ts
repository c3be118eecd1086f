import type { ListName } from '../../disk/protocol';
import { ListReader } from '../../disk/reader';
import type { DiskStore, StoredRecord } from '../../disk/store';
import { backoffSeconds, type Backoff } from '../../runtime/backoff';
import { Fifo } from '../../runtime/fifo';
import type { OutboxEntry } from './entry';
import { WINDOW } from './window';

/**
 * After a refusal a lane has one message in flight, and one more after each this many confirms. A queue that stays
 * nearly full then gets its messages in order, and a lane is back at full speed after about 300 round trips.
 */
const CONFIRMS_PER_SLOT = 50;
/** Only the main lane may fill the whole window. */
const MAX_SIDE_SLOTS = WINDOW.count / 4;

interface Hold {
  reason: string;
  backoff: Backoff;
  /** Milliseconds. */
  since: number;
  refusals: number;
  isReported: boolean;
}

/** Messages that are sent in order, and that wait together when the broker refuses one. They are in memory or on disk. */
export class Lane {
  private readonly entries = new Fifo<OutboxEntry>();
  private isSorted = true;
  private readonly reader: ListReader;
  private inFlight = 0;
  private confirms: number;
  private hold: Hold | undefined;
  private pausedUntil: number | undefined;

  constructor(
    private readonly store: DiskStore,
    readonly list: ListName,
    readonly isMain: boolean,
    private readonly listener: { load(record: StoredRecord): OutboxEntry; changed(): void },
  ) {
    this.reader = new ListReader(store, list, () => listener.changed());
    this.confirms = isMain ? Infinity : 0;
  }

  /** Why the broker refused its last message. */
  get reason(): string | undefined {
    return this.hold?.reason;
  }

  get backoff(): Backoff | undefined {
    return this.hold?.backoff;
  }

  get isPaused(): boolean {
    return this.pausedUntil !== undefined;
  }

  get hasRoom(): boolean {
    return !this.isPaused && this.inFlight < this.slots;
  }

  /** The records that are only on disk. */
  get unread(): number {
    return Math.max(0, this.storedCount - this.reader.takenCount);
  }

  get length(): number {
    return this.unread + this.entries.length + this.inFlight;
  }

  /** Nothing refers to it any more. */
  get isEmpty(): boolean {
    return !this.length && !this.storedCount;
  }

  add(entry: OutboxEntry): void {
    this.isSorted &&= entry.position > (this.entries.last()?.position ?? 0);
    this.entries.push(entry);
  }

  /** The oldest message that is not in flight. While that is being read from the disk, there is none. */
  peek(): OutboxEntry | undefined {
    if (!this.isSorted) this.extract(() => false);
    const first = this.entries.peek();
    if (!this.unread) return first;
    const record = this.reader.peek(this.slots);
    if (!record) return undefined;
    if (first && first.position < record.position) return first;
    this.entries.unshift(this.listener.load(this.reader.take()));
    return this.entries.peek();
  }

  /** Takes out the message that `peek` gave. */
  shift(): OutboxEntry {
    return this.entries.shift()!;
  }

  /** The message that `peek` gave is in flight, until `endSending`. */
  startSending(): OutboxEntry {
    this.inFlight++;
    return this.shift();
  }

  endSending(): void {
    this.inFlight--;
  }

  /** Takes out, and returns, the messages in memory that match and are not in flight. */
  extract(matches: (entry: OutboxEntry) => boolean): OutboxEntry[] {
    const all = this.entries.takeAll();
    if (!this.isSorted) all.sort((a, b) => a.position - b.position);
    this.isSorted = true;
    const extracted: OutboxEntry[] = [];
    for (const entry of all) (matches(entry) ? extracted : this.entries).push(entry);
    return extracted;
  }

  confirmed(): void {
    this.confirms++;
    if (!this.isPaused) this.hold = undefined;
  }

  /** Pauses the lane. The other messages that were in flight are refused too, and do not lengthen the pause. */
  refused(reason: string, backoff: Backoff, now: number): void {
    this.confirms = 0;
    this.hold = { since: now, refusals: 0, isReported: false, ...this.hold, reason, backoff };
    this.pausedUntil ??= now + 1000 * backoffSeconds(++this.hold.refusals, backoff);
  }

  /** True once for each hold, when it has lasted this long. */
  shouldReport(milliseconds: number, now: number): boolean {
    const { hold } = this;
    if (!hold || hold.isReported || now - hold.since < milliseconds) return false;
    return (hold.isReported = true);
  }

  /** Ends the pause if it is over by this time. A lane that holds nothing has no reason to wait any more. */
  resumeBy(now: number): void {
    if (this.pausedUntil !== undefined && this.pausedUntil <= now) this.pausedUntil = undefined;
    if (!this.length) this.hold = this.pausedUntil = undefined;
  }

  /** A record of this lane is also in memory, so it is not to be read. */
  recordInMemory(position: number): void {
    this.reader.claim(position);
  }

  recordOnlyOnDisk(position: number): void {
    this.reader.giveBack(position);
  }

  recordRemoved(position: number): void {
    this.reader.forget(position);
  }

  /** Somebody else has changed its list. */
  reload(): void {
    this.reader.reset();
  }

  private get slots(): number {
    return Math.min(1 + Math.floor(this.confirms / CONFIRMS_PER_SLOT), this.isMain ? WINDOW.count : MAX_SIDE_SLOTS);
  }

  private get storedCount(): number {
    return this.store.isOpen ? this.store.sizeOf(this.list).count : 0;
  }
}
