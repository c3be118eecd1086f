import { setImmediate as nextTurn } from 'node:timers/promises';
import type { LocalBroker } from '../../disk/local-broker';
import { listName, partsOfName, type ListChange, type ListName } from '../../disk/protocol';
import { pagesOf } from '../../disk/reader';
import type { Message } from '../../messages';
import type { Outgoing } from '../../messages/queue';
import { OutboxMigration } from './legacy-outbox';
import { listsOf, outboxAccount } from './outbox';
import { decodePublished, followSettings, MAX_MEMORY_BYTES, memoryOf } from './entry';
import type { PublisherListener, PublisherOptions, PublisherState, Publishing, WaitingGroup } from './types';

/** Publishes to a queue on this machine. A message is confirmed when it is synced to the disk. */
export class LocalPublisher implements Publishing {
  readonly outboxBytes = undefined;
  private readonly release: () => Promise<void>;
  private readonly account: string;
  private readonly migration: OutboxMigration;
  private readonly unwritten = { count: 0, bytes: 0 };
  /** Why the last message was refused. It holds until a message is accepted, or the queues hold less than they did then. */
  private refusal: { advice: string; atBytes: number } | undefined;
  private dropped = 0;
  private adopting: Promise<void> | undefined;
  private isClosed = false;

  constructor(
    private readonly broker: LocalBroker,
    private readonly options: PublisherOptions,
    private readonly listener: PublisherListener,
  ) {
    const { store } = broker;
    const stateChanged = (): void => {
      if (store.fault) listener.warn(store.fault);
      this.migration.proceed(performance.now());
      if (store.isOpen && !this.migration.blocksNewMessages) this.adopting = this.adoptOutbox();
      listener.changed();
    };
    this.account = outboxAccount(options.nodeId);
    this.migration = new OutboxMigration(
      options.legacyFolder,
      store,
      listName(this.account, 'main'),
      listener,
      stateChanged,
    );
    this.release = store.use({
      stateChanged,
      committed: (lists) => {
        this.countDropped(lists);
        if (this.refusal) listener.changed();
      },
    });
  }

  get state(): PublisherState {
    const { store } = this.broker;
    const known = { isConnected: store.isOpen, waiting: this.unwritten.count, dropped: this.dropped };
    if (this.refusal && this.broker.usedBytes < this.refusal.atBytes) this.refusal = undefined;
    const problem = store.fault ?? this.refusal?.advice ?? this.migration.fault;
    if (problem) return { ...known, health: 'failing', problem };
    return store.isOpen ? { ...known, health: 'working' } : { ...known, health: 'delayed', problem: 'opening' };
  }

  publish(msg: Message, outgoing: Outgoing): Promise<void> {
    const { unwritten, listener } = this;
    const length = memoryOf(outgoing);
    if (unwritten.bytes + length > MAX_MEMORY_BYTES) {
      throw new Error(`Publish more slowly, or use a faster disk: ${MAX_MEMORY_BYTES / 2 ** 20} MB wait to be written`);
    }
    unwritten.count++;
    unwritten.bytes += length;
    const settle = (refusal?: string): void => {
      unwritten.count--;
      unwritten.bytes -= length;
      this.refusal = refusal ? { advice: refusal, atBytes: this.refusal?.atBytes ?? this.broker.usedBytes } : undefined;
      listener.changed();
      if (refusal) throw new Error(`${refusal}, so this message is not published`);
      listener.confirmed(msg);
    };
    return this.broker.publish(outgoing).then(
      () => settle(),
      (error) => settle(this.broker.explain(error)),
    );
  }

  waitingGroups(): Promise<WaitingGroup[]> {
    const { fixedKey } = this.options;
    const backlogs = this.broker.backlogs().filter(({ name }) => !fixedKey || name === fixedKey);
    const groups = backlogs.map(({ name, count, isConsumed }) =>
      isConsumed
        ? { routingKey: name, count, reason: 'They wait for their consumer' }
        : { id: name, routingKey: name, count, reason: 'No running consumer reads this queue' },
    );
    return Promise.resolve(groups);
  }

  retryNow(): void {}

  discard(name: string): Promise<number> {
    return this.broker.queue(name).purge();
  }

  async close(): Promise<{ stored: number; unstored: Message[] }> {
    const { store } = this.broker;
    this.isClosed = true;
    // Messages that were already on their way to this node arrive in the next turn.
    await Promise.all([nextTurn(), this.migration.stop(), this.adopting]);
    const stored = listsOf(store, this.account).reduce((sum, list) => sum + store.sizeOf(list).count, 0);
    await this.release();
    return { stored, unstored: [] };
  }

  private countDropped(lists: Map<ListName, ListChange>): void {
    const { limit } = this.broker;
    if (!limit.dropOldest) return;
    for (const [list, { dropped }] of lists) {
      if (!dropped) continue;
      this.dropped += dropped;
      const queue = partsOfName(list).name;
      this.listener.warn(
        `The oldest messages of "${queue}" are dropped: the Size limit of ${limit.bytes / 2 ** 20} MB is reached`,
      );
    }
  }

  /** Moves the outbox that this node had on RabbitMQ into the local queues. What does not fit waits for the next start. */
  private async adoptOutbox(): Promise<void> {
    const { broker, options, listener } = this;
    try {
      for (const list of listsOf(broker.store, this.account)) {
        for await (const records of pagesOf(broker.store, list)) {
          if (this.isClosed) return;
          const moves = records.map(async ({ position, bytes }) => {
            const { outgoing, msg } = decodePublished(bytes);
            followSettings(outgoing, options);
            await broker.publish(outgoing, { list, position });
            listener.confirmed(msg);
          });
          await Promise.all(moves);
        }
      }
    } catch (error) {
      listener.warn(`${broker.explain(error)}. Messages stay in this node's outbox until the next deploy`);
    }
    listener.changed();
  }
}
