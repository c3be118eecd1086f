import type { Counts, Delivery, FailedMessage, Failure, ParkedMessages, Source, SourceListener } from '../work/source';
import type { QueueMessage } from '../work/source';
import { ChurnMap } from './churn-map';
import type { LocalDelivery, LocalQueue, Subscriber } from './local-queue';
import type { DiskStore } from './store';

/** One consumer's use of a local queue. It opens the store when it is first used. */
export class LocalSource implements Source {
  readonly parked: ParkedMessages = {
    list: (limit) => this.whenOpen(() => this.queue.parked.list(limit)),
    read: (id) => this.whenOpen(() => this.queue.parked.read(id)),
    edit: (id, change) => this.whenOpen(() => this.queue.parked.edit(id, change)),
    retry: (id) => this.whenOpen(() => this.queue.parked.retry(id)),
    retryAll: () => this.whenOpen(() => this.queue.parked.retryAll()),
    delete: (id) => this.whenOpen(() => this.queue.parked.delete(id)),
  };
  private unsettled = new ChurnMap<Delivery, LocalDelivery>();
  private readonly subscriber: Subscriber = {
    hasRoom: () => this.unsettled.size < this.window,
    holdsQueue: () => this.isOrdered && this.unsettled.size > 0,
    receive: (delivery) => {
      this.unsettled.set(delivery, delivery);
      this.listener!.received(delivery);
    },
  };
  private window = 0;
  private listener: SourceListener | undefined;
  /** What the listener was last told: that it is connected, or why it is not. */
  private told: true | string | undefined;
  private release: (() => Promise<void>) | undefined;

  /** `onParked` hears of each message that is parked. */
  constructor(
    private readonly store: DiskStore,
    private readonly queue: LocalQueue,
    private readonly isOrdered: boolean,
    private readonly onParked: (message: QueueMessage, reason: string) => void,
  ) {}

  subscribe(listener: SourceListener): void {
    this.listener = listener;
    this.use();
    queueMicrotask(() => this.followStore());
  }

  async unsubscribe(): Promise<void> {
    this.listener = this.told = undefined;
    await this.leaveQueue();
  }

  setWindow(count: number): void {
    this.window = count;
    this.queue.dispatchSoon();
  }

  ack(delivery: Delivery): void {
    if (this.unsettled.delete(delivery)) this.queue.remove((delivery as LocalDelivery).position);
    this.queue.dispatchSoon();
  }

  reject(delivery: Delivery): void {
    this.ack(delivery);
  }

  async retryAfter(delivery: Delivery, seconds: number, failure: Failure): Promise<void> {
    await this.queue.retryAfter(delivery as LocalDelivery, seconds, failure);
    this.settled(delivery);
  }

  async park(delivery: Delivery, failure: Failure): Promise<void> {
    await this.queue.park(delivery as LocalDelivery, failure);
    this.settled(delivery);
    this.onParked(delivery.message, failure.reason);
  }

  recordAttempts(delivery: Delivery, attempts: number, waitSeconds: number): void {
    if (!this.unsettled.get(delivery)) return;
    // If the disk refuses this, the message only comes back with fewer attempts used.
    this.queue.recordAttempts(delivery as LocalDelivery, attempts, waitSeconds).catch(() => {});
  }

  counts(): Promise<Counts> {
    return this.whenOpen(() => this.queue.counts());
  }

  retrying(limit: number): Promise<FailedMessage[]> {
    return this.whenOpen(() => this.queue.retrying(limit));
  }

  async close(): Promise<void> {
    await this.unsubscribe();
    await this.release?.();
    this.release = undefined;
  }

  private use(): void {
    const { store, queue } = this;
    this.release ??= store.use({
      stateChanged: () => {
        queue.reload();
        this.followStore();
      },
      committed(lists) {
        const change = lists.get(queue.list);
        if (change) queue.changed(change);
      },
    });
  }

  private async whenOpen<Result>(operation: () => Promise<Result>): Promise<Result> {
    this.use();
    if (!this.store.isOpen) await this.store.flush();
    if (!this.store.isOpen) throw new Error(this.store.fault);
    return operation();
  }

  private followStore(): void {
    const { listener, store } = this;
    const state = store.isOpen || store.fault;
    if (!listener || state === undefined || state === this.told) return;
    this.told = state;
    if (state === true) {
      listener.connected();
      if (this.listener === listener) this.queue.subscribe(this.subscriber);
    } else {
      void this.leaveQueue();
      listener.disconnected(new Error(state));
    }
  }

  private settled(delivery: Delivery): void {
    this.unsettled.delete(delivery);
    this.queue.dispatchSoon();
  }

  private leaveQueue(): Promise<void> {
    const deliveries = [...this.unsettled.values()];
    this.unsettled = new ChurnMap();
    return this.queue.unsubscribe(this.subscriber, deliveries);
  }
}
