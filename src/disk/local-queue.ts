/**
 * One queue on this machine, which its consumers share. It is a list in the order in which messages become ready, so a
 * message that waits for a retry is a record in the future. Parked messages are a second list.
 */
import type { Counts, Delivery, FailedMessage, Failure } from '../work/source';
import { failedMessagesOf, LocalParked, messageOf } from './local-parked';
import { listName, type ListChange, type ListName } from './protocol';
import { ListReader, pagesOf } from './reader';
import type { DiskStore, StoredRecord } from './store';
import { decodeMessage, encodeMessage, type StoredMessage } from './stored-message';

export interface LocalDelivery extends Delivery {
  readonly position: number;
}

export interface Subscriber {
  hasRoom(): boolean;
  /** It keeps messages in order, and has some. Another subscriber could overtake those. */
  holdsQueue(): boolean;
  receive(delivery: LocalDelivery): void;
}

export const LOCAL_ACCOUNT = 'local';
export const WAITING = 'waiting';

const RESOLVED = Promise.resolve();

export class LocalQueue {
  readonly list: ListName;
  readonly parked: LocalParked;
  private readonly reader: ListReader;
  private subscribers: Subscriber[] = [];
  private turn = 0;
  private isDispatchDue = false;
  /** The subscribers whose deliveries are being taken back. Nothing is handed out meanwhile. */
  private returning = 0;
  /** A message up to this position may have been handed out before. */
  private returnedThrough = 0;
  /** It holds until the next of them is due, so that an idle queue does not touch the disk. */
  private retryCount: Promise<{ count: number; next: number }> | undefined;
  private readonly dispatchNow = (): void => {
    this.isDispatchDue = false;
    this.dispatch();
  };

  constructor(
    private readonly store: DiskStore,
    name: string,
  ) {
    this.list = listName(LOCAL_ACCOUNT, WAITING, name);
    this.parked = new LocalParked(store, listName(LOCAL_ACCOUNT, 'parked', name), this.list);
    this.reader = new ListReader(store, this.list, () => this.dispatch());
  }

  get isConsumed(): boolean {
    return this.subscribers.length > 0;
  }

  subscribe(subscriber: Subscriber): void {
    this.subscribers.push(subscriber);
    this.dispatchSoon();
  }

  /** Takes back what is `unsettled`, in its old order. */
  async unsubscribe(subscriber: Subscriber, unsettled: LocalDelivery[]): Promise<void> {
    this.subscribers = this.subscribers.filter((other) => other !== subscriber);
    // Some may be on their way to a retry or to the parked list, and must not be read from their old place.
    this.returning++;
    await this.store.flush();
    this.returning--;
    if (!this.isConsumed) this.reader.reset();
    for (const { position } of unsettled) {
      this.returnedThrough = Math.max(this.returnedThrough, position);
      this.reader.giveBack(position);
    }
    this.dispatchSoon();
  }

  /** The list is not as the reader last saw it. */
  reload(): void {
    this.reader.reset();
    this.retryCount = undefined;
    this.dispatchSoon();
  }

  changed({ firstAdded, droppedThrough }: ListChange): void {
    this.retryCount = undefined;
    this.reader.skipThrough(droppedThrough);
    if (firstAdded === Infinity) return;
    this.reader.rewind(firstAdded);
    this.dispatch();
  }

  dispatchSoon(): void {
    if (this.isDispatchDue) return;
    this.isDispatchDue = true;
    // This runs for each ack, and costs a fraction of `queueMicrotask`.
    void RESOLVED.then(this.dispatchNow);
  }

  remove(position: number): void {
    this.store.remove({ list: this.list, position }, () => this.reader.forget(position));
  }

  async retryAfter(delivery: LocalDelivery, seconds: number, failure: Failure): Promise<void> {
    const timestamp = Date.now() + Math.round(1000 * seconds);
    await this.rewrite(delivery, { ...failure, timestamp }, { list: this.list, delaySeconds: seconds });
    this.reader.forget(delivery.position);
  }

  async park(delivery: LocalDelivery, failure: Failure): Promise<void> {
    await this.rewrite(delivery, { ...failure, timestamp: Date.now() }, { list: this.parked.name });
    this.reader.forget(delivery.position);
  }

  recordAttempts(delivery: LocalDelivery, attempts: number, waitSeconds: number): Promise<void> {
    const failure = { attempts, reason: '', waitsUntil: this.store.clock.after(waitSeconds) };
    return this.rewrite(delivery, failure, { list: this.list, position: delivery.position });
  }

  /** Deletes the waiting messages of a queue that has no consumer, and returns how many those were. */
  async purge(): Promise<number> {
    const { store, list } = this;
    if (this.isConsumed) throw new Error('Stop the consumer of this queue first');
    let count = 0;
    for await (const records of pagesOf(store, list)) {
      if (this.isConsumed) break;
      for (const { position } of records) this.remove(position);
      count += records.length;
      await store.flush();
    }
    return count;
  }

  async counts(): Promise<Counts> {
    const { store, list } = this;
    const retrying = store.sizeOf(list).count && (await this.countRetries());
    const ready = Math.max(0, store.sizeOf(list).count - retrying - this.reader.takenCount);
    return { ready, retrying, parked: store.sizeOf(this.parked.name).count };
  }

  retrying(limit: number): Promise<FailedMessage[]> {
    return failedMessagesOf(this.store, this.list, this.store.clock.now(), limit);
  }

  private async countRetries(): Promise<number> {
    const { store } = this;
    const known = await this.retryCount?.catch(() => undefined);
    if (known && known.next > store.clock.now()) return known.count;
    this.retryCount = store.countAfter(this.list, store.clock.now());
    return (await this.retryCount).count;
  }

  private rewrite(
    { message, position }: LocalDelivery,
    failure: StoredMessage['failure'],
    target: { list: ListName; position?: number; delaySeconds?: number },
  ): Promise<void> {
    const encode = (): ReturnType<typeof encodeMessage> => encodeMessage({ ...message, failure });
    return this.store.put({ ...target, encode, replaces: { list: this.list, position } });
  }

  private dispatch(): void {
    for (let passed = 0; !this.returning && passed < this.subscribers.length && this.reader.peek();) {
      const holder = this.subscribers.findIndex((each) => each.holdsQueue());
      this.turn = holder < 0 ? (this.turn + 1) % this.subscribers.length : holder;
      const subscriber = this.subscribers[this.turn];
      passed = subscriber.hasRoom() ? 0 : passed + 1;
      if (!passed) this.deliver(this.reader.take(), subscriber);
    }
  }

  private deliver({ position, bytes }: StoredRecord, subscriber: Subscriber): void {
    const stored = decodeMessage(bytes);
    const { failure, properties } = stored;
    const { clock } = this.store;
    // As on RabbitMQ, a message expires only before its first delivery.
    const mayExpire = properties.expiration !== undefined && !failure;
    if (mayExpire && -clock.millisecondsUntil(position) > Number(properties.expiration)) return this.remove(position);

    const redelivered = position <= Math.max(this.returnedThrough, clock.lastRunEnd);
    const waitSeconds = failure?.waitsUntil && Math.max(0, clock.millisecondsUntil(failure.waitsUntil) / 1000);
    subscriber.receive({
      message: messageOf(stored),
      attempts: failure?.attempts ?? 0,
      redelivered,
      waitSeconds,
      position,
    });
  }
}
