import { Fifo } from '../runtime/fifo';
import { Thread } from '../runtime/thread';
import { reasonOf } from '../values';
import { BatchPacker, type Change, type NewRecord, type Place } from './batch';
import { StoreClock } from './clock';
import type { ListChange, ListName, ListSize, Range, StoreService } from './protocol';

export interface StoreUser {
  /** `isOpen` or `fault` has changed. A new user hears of the present state too. */
  stateChanged(): void;
  /** It is called before the promises of the changes are settled. */
  committed?(lists: Map<ListName, ListChange>): void;
}

export interface StoredRecord {
  position: number;
  bytes: Buffer;
}

/** Between attempts to open the folder, and to write to a disk that has failed. */
const RETRY_MS = 1000;
/** How long a removal waits for other changes to share its sync. A crash repeats the messages acked in this time. */
const REMOVAL_DELAY_MS = 20;
const EMPTY: ListSize = { count: 0, bytes: 0 };

const stores = new Map<string, DiskStore>();

/** The one store of this folder. With a `refusal` it never opens, and gives that as its fault. */
export function storeIn(folder: string, refusal?: string): DiskStore {
  if (!stores.has(folder)) stores.set(folder, new DiskStore(folder, refusal));
  return stores.get(folder)!;
}

/**
 * Lists of records in one file. It is open while it has users. Changes take effect in order, and all that gather during
 * one sync share the next.
 */
export class DiskStore {
  readonly clock = new StoreClock();
  private state: { isOpen: boolean; fault?: string } = { isOpen: false };
  private sizes = new Map<ListName, ListSize>();
  private readonly users = new Set<StoreUser>();
  private readonly waiting = new Fifo<Change>();
  private readonly packer = new BatchPacker(({ position, delaySeconds }) =>
    delaySeconds ? this.clock.after(delaySeconds) : (position ?? this.clock.now()),
  );
  private readonly thread = new Thread<StoreService>(require.resolve('./worker'), {
    onCrash: (reason) => this.isOpen && this.setState({ isOpen: false, fault: `Check ${this.folder}: ${reason}` }),
  });
  private running: Promise<void> | undefined;
  /** Ends the present pause of `run`. */
  private wake: (() => void) | undefined;
  private isUrgent = false;

  constructor(
    readonly folder: string,
    private readonly refusal?: string,
  ) {}

  get isOpen(): boolean {
    return this.state.isOpen;
  }

  /** Why it is not open. While it has no fault and is not open yet, changes wait. */
  get fault(): string | undefined {
    return this.state.fault;
  }

  /** The lists that hold records. */
  get lists(): ListName[] {
    return [...this.sizes.keys()];
  }

  sizeOf(list: ListName): ListSize {
    return this.sizes.get(list) ?? EMPTY;
  }

  /** The returned function ends the use, and resolves when the changes that were asked for before are made. */
  use(user: StoreUser): () => Promise<void> {
    this.users.add(user);
    if (this.isOpen || this.fault) queueMicrotask(() => this.users.has(user) && user.stateChanged());
    this.running ??= this.run();
    return async () => {
      await this.flush();
      this.users.delete(user);
      if (!this.users.size) this.wake?.();
    };
  }

  /** Resolves when the record is synced to the disk, and rejects with the reason if it is refused. */
  put(record: NewRecord): Promise<void> {
    return new Promise((resolve, reject) => {
      const done = (refusal?: string): void => (refusal ? reject(new Error(refusal)) : resolve());
      this.ask({ remove: record.replaces, add: record, done }, true);
    });
  }

  /** A removal that fails is tried again for as long as the store has users. */
  remove(place: Place, removed: () => void): void {
    this.ask({ remove: place, add: undefined, done: removed }, false);
  }

  /** Resolves when the changes that were asked for before are made, or have failed once. */
  flush(): Promise<void> {
    return new Promise((resolve) => this.ask({ remove: undefined, add: undefined, done: () => resolve() }, true));
  }

  /** `next` is the position of the record after the last of them, or `Infinity`. */
  async read(list: ListName, range: Range): Promise<{ records: StoredRecord[]; next: number }> {
    const { positions, lengths, bytes, next } = await this.openThread().call('read', [list, range]);
    let offset = 0;
    const records = positions.map((position, index) => {
      const record = { position, bytes: Buffer.from(bytes.buffer, offset, lengths[index]) };
      offset += lengths[index];
      return record;
    });
    return { records, next };
  }

  async countAfter(list: ListName, position: number): Promise<{ count: number; next: number }> {
    return this.openThread().call('countAfter', [list, position]);
  }

  private openThread(): Thread<StoreService> {
    if (!this.isOpen) throw new Error(this.fault ?? 'The local queue is not open yet');
    return this.thread;
  }

  private ask(change: Change, isUrgent: boolean): void {
    if (!change.remove || change.add) {
      const refusal = this.users.size ? this.fault : 'The local queue is closed';
      if (refusal) return change.done(refusal);
    }
    const wakes = isUrgent ? !this.isUrgent : !this.waiting.length;
    this.waiting.push(change);
    this.isUrgent ||= isUrgent;
    if (wakes && !this.fault) this.wake?.();
  }

  private async run(): Promise<void> {
    while (this.users.size) {
      await this.open();
      while (this.isOpen && this.users.size) await this.commitOrWait();
      if (this.users.size) {
        this.refuseWaiting(this.fault!);
        await this.pause(RETRY_MS);
      }
      if (!this.users.size) await this.close();
    }
    this.running = undefined;
  }

  private async open(): Promise<void> {
    try {
      if (this.refusal) throw new Error(this.refusal);
      const { time, lists } = await this.thread.call('open', [this.folder]);
      this.clock.advanceTo(time);
      this.sizes = lists;
      this.setState({ isOpen: true });
    } catch (error) {
      if (reasonOf(error) !== this.fault) this.setState({ isOpen: false, fault: reasonOf(error) });
    }
  }

  private async close(): Promise<void> {
    this.state = { isOpen: false };
    // These are removals that have failed. Their messages come again.
    while (this.waiting.length) this.waiting.shift()!.done();
    if (this.thread.running) await this.thread.call('close', []).catch(() => {});
    await this.thread.terminate();
  }

  private async commitOrWait(): Promise<void> {
    if (!this.waiting.length) return this.pause();
    if (!this.isUrgent) await this.pause(REMOVAL_DELAY_MS);
    // The other messages of this turn of the event loop join the batch.
    await new Promise(setImmediate);
    if (!this.isOpen) return;

    const { batch, changes } = this.packer.pack(this.waiting);
    this.isUrgent = this.waiting.length > 0;
    const result = await this.thread.call('commit', [{ ...batch, time: this.clock.now() }]).catch(reasonOf);
    if (typeof result === 'string') {
      for (const change of changes.reverse()) this.waiting.unshift(change);
      this.refuseWaiting(result);
      return this.pause(RETRY_MS);
    }
    for (const [list, size] of result.lists) {
      if (size.count) this.sizes.set(list, size);
      else this.sizes.delete(list);
    }
    for (const user of this.users) user.committed?.(result.lists);
    changes.forEach((change, index) => change.done(result.refusals.get(index)));
  }

  /** Only the removals go on waiting. */
  private refuseWaiting(refusal: string): void {
    for (let left = this.waiting.length; left > 0; left--) {
      const change = this.waiting.shift()!;
      if (change.remove && !change.add) this.waiting.push(change);
      else change.done(refusal);
    }
    this.isUrgent = false;
  }

  private pause(milliseconds?: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = milliseconds === undefined ? undefined : setTimeout(() => this.wake?.(), milliseconds);
      this.wake = () => {
        this.wake = undefined;
        resolve(clearTimeout(timer));
      };
    });
  }

  private setState(state: DiskStore['state']): void {
    this.state = state;
    this.wake?.();
    for (const user of this.users) user.stateChanged();
  }
}
