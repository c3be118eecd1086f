import { Fifo } from '../runtime/fifo';
import type { ListName } from './protocol';
import type { DiskStore, StoredRecord } from './store';

/** What is read at a time. The next page is read while half of this one is left, so a reader never waits for it. */
const MAX_PAGE = { count: 2000, bytes: 2 * 2 ** 20 };
/** Node's timers hold 2³¹ ms. */
const MAX_TIMER_MS = 2 ** 30;

/**
 * Hands out the records of a list in order, each when its time has come, and keeps only a page or two in memory. A
 * record that is taken is passed over until it is given back.
 */
export class ListReader {
  private readonly taken = new Set<number>();
  private loaded = new Fifo<StoredRecord>();
  private loadedBytes = 0;
  /** All records up to this position are loaded or taken. */
  private cursor = 0;
  /** No record lies between the cursor and this position. */
  private next = 0;
  /** While a page is being read, the lowest position that it may have missed. */
  private missed: number | undefined;
  private timer: NodeJS.Timeout | undefined;

  /** `changed` hears that `peek` may have more to give. */
  constructor(
    private readonly store: DiskStore,
    private readonly list: ListName,
    private readonly changed: () => void,
  ) {}

  get takenCount(): number {
    return this.taken.size;
  }

  /** The next record, if it is loaded. `readAhead` is how many the caller may want soon. */
  peek(readAhead = MAX_PAGE.count): StoredRecord | undefined {
    const count = Math.min(readAhead, MAX_PAGE.count);
    if (this.loaded.length < count / 2 && this.loadedBytes < MAX_PAGE.bytes / 2) this.load(count);
    return this.loaded.peek();
  }

  /** Takes the record that `peek` gave. */
  take(): StoredRecord {
    const record = this.shift();
    this.taken.add(record.position);
    return record;
  }

  /** Takes a record that the caller is about to write, and has in memory. */
  claim(position: number): void {
    this.taken.add(position);
  }

  /** A record that was taken is no longer in the list. */
  forget(position: number): void {
    this.taken.delete(position);
  }

  giveBack(position: number): void {
    this.taken.delete(position);
    this.rewind(position);
  }

  /** The list has a record at this position that the reader does not know. */
  rewind(position: number): void {
    if (this.missed !== undefined) this.missed = Math.min(this.missed, position);
    if (position < this.next) this.cancelTimer();
    this.next = Math.min(this.next, position);
    if (position > this.cursor) return;
    this.cursor = position - 1;
    const { loaded } = this;
    [this.loaded, this.loadedBytes] = [new Fifo(), 0];
    while (loaded.length && loaded.peek()!.position < position) this.push(loaded.shift()!);
  }

  /** The records up to this position have left the list. */
  skipThrough(position: number): void {
    while (this.loaded.length && this.loaded.peek()!.position <= position) this.shift();
  }

  /** Frees its memory and its timer. It starts from the beginning when it is used again. */
  reset(): void {
    this.rewind(1);
    this.cancelTimer();
  }

  private load(maxCount: number): void {
    const { store, cursor } = this;
    if (this.missed !== undefined || this.timer || this.next === Infinity || !store.isOpen) return;
    const until = store.clock.now();
    if (this.next > until) return this.awaitNext();

    this.missed = Infinity;
    const reading = store.read(this.list, { after: cursor, until, maxCount, maxBytes: MAX_PAGE.bytes });
    void reading.then(
      ({ records, next }) => {
        const missed = this.missed!;
        this.missed = undefined;
        if (missed > cursor) {
          for (const record of records) if (!this.taken.has(record.position)) this.push(record);
          this.cursor = records.at(-1)?.position ?? cursor;
          this.next = next;
        }
        this.changed();
      },
      // The store has failed. Its users hear when it is open again.
      () => (this.missed = undefined),
    );
  }

  private awaitNext(): void {
    const due = (): void => {
      this.timer = undefined;
      this.changed();
    };
    this.timer = setTimeout(due, Math.min(MAX_TIMER_MS, this.store.clock.millisecondsUntil(this.next) + 1)).unref();
  }

  private cancelTimer(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  private push(record: StoredRecord): void {
    this.loaded.push(record);
    this.loadedBytes += record.bytes.length;
  }

  private shift(): StoredRecord {
    const record = this.loaded.shift()!;
    this.loadedBytes -= record.bytes.length;
    return record;
  }
}

/** The records of a list whose time has come by now, a page at a time. */
export async function* pagesOf(store: DiskStore, list: ListName): AsyncGenerator<StoredRecord[]> {
  const range = { after: 0, until: store.clock.now(), maxCount: MAX_PAGE.count, maxBytes: MAX_PAGE.bytes };
  for (;;) {
    const { records } = await store.read(list, range);
    if (!records.length) return;
    range.after = records.at(-1)!.position;
    yield records;
  }
}
