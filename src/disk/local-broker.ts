/** The broker "This machine". All brokers with the same folder have the same queues. */
import { DIRECT_REPLY_TO, ERROR_HEADER, bytesOf, type Outgoing } from '../messages/queue';
import { reasonOf } from '../values';
import type { QueueMessage, Source } from '../work/source';
import type { Place } from './batch';
import { LOCAL_ACCOUNT, LocalQueue, WAITING } from './local-queue';
import { LocalSource } from './local-source';
import { listName, OVER_LIMIT, partsOfName, type Limit, type ListName } from './protocol';
import type { DiskStore } from './store';
import { encodeMessage } from './stored-message';

/** What the brokers of one folder share. */
interface Shared {
  /** Only those that a consumer has named. */
  queues: Map<string, LocalQueue>;
  /** The request nodes, by their reply address. */
  callers: Map<string, (reply: QueueMessage) => void>;
}

const sharedByStore = new Map<DiskStore, Shared>();

/** AMQP's mark of a message that outlives a restart. */
const PERSISTENT = 2;

export class LocalBroker {
  private readonly shared: Shared;
  /** Most messages have the key of the one before, and a new string would have to be hashed again. */
  private last: { routingKey: string; list: ListName } | undefined;

  constructor(
    readonly store: DiskStore,
    readonly limit: Limit,
  ) {
    this.shared = sharedByStore.get(store) ?? { queues: new Map(), callers: new Map() };
    sharedByStore.set(store, this.shared);
  }

  /** The space that all local queues take. */
  get usedBytes(): number {
    const { store } = this;
    return store.lists.reduce(
      (sum, list) => sum + (list.startsWith(`${LOCAL_ACCOUNT}/`) ? store.sizeOf(list).bytes : 0),
      0,
    );
  }

  source(name: string, { ordered = false } = {}): Source {
    return new LocalSource(this.store, this.queue(name), ordered, (message, reason) =>
      this.answerWithError(message, reason),
    );
  }

  queue(name: string): LocalQueue {
    const { queues } = this.shared;
    if (!queues.has(name)) queues.set(name, new LocalQueue(this.store, name));
    return queues.get(name)!;
  }

  /** The queues that hold messages, those that wait for a retry included. The caller is a user of the store. */
  backlogs(): { name: string; count: number; isConsumed: boolean }[] {
    return this.store.lists.flatMap((list) => {
      const { account, kind, name } = partsOfName(list);
      if (account !== LOCAL_ACCOUNT || kind !== WAITING) return [];
      return { name, count: this.store.sizeOf(list).count, isConsumed: !!this.shared.queues.get(name)?.isConsumed };
    });
  }

  /**
   * Resolves when the message is synced to the disk, in the queue that its routing key names. The caller is a user of
   * the store. A reply to a request node goes straight to it, or nowhere if that node is gone.
   */
  publish({ routingKey, content, properties: given }: Outgoing, replaces?: Place): Promise<void> {
    const properties = deliveredProperties(given);
    if (routingKey.startsWith(DIRECT_REPLY_TO)) {
      this.shared.callers.get(routingKey)?.({ content: bytesOf(content), exchange: '', routingKey, properties });
      return replaces ? new Promise((removed) => this.store.remove(replaces, removed)) : Promise.resolve();
    }
    if (!routingKey) return Promise.reject(new Error('Set Routing key or msg.topic to the name of a queue'));
    if (routingKey !== this.last?.routingKey)
      this.last = { routingKey, list: listName(LOCAL_ACCOUNT, WAITING, routingKey) };
    return this.store.put({
      list: this.last.list,
      encode: () => encodeMessage({ routingKey, properties, content }),
      limit: this.limit,
      replaces,
    });
  }

  /** Why `publish` was rejected, with the setting to change first. */
  explain(refusal: unknown): string {
    if (reasonOf(refusal) !== OVER_LIMIT) return reasonOf(refusal);
    return `Raise the broker's Size limit, or empty the queue: it is full at ${this.limit.bytes / 2 ** 20} MB`;
  }

  /** Until the returned function is called, `receive` gets what is published to this reply address. */
  awaitReplies(address: string, receive: (reply: QueueMessage) => void): () => void {
    this.shared.callers.set(address, receive);
    return () => void this.shared.callers.delete(address);
  }

  private answerWithError({ properties: { replyTo, correlationId } }: QueueMessage, reason: string): void {
    const routingKey = String(replyTo);
    const properties = { correlationId, headers: { [ERROR_HEADER]: reason } };
    this.shared.callers.get(routingKey)?.({ content: Buffer.from(reason), exchange: '', routingKey, properties });
  }
}

/** The properties as RabbitMQ would deliver them. */
function deliveredProperties(given: Outgoing['properties']): Record<string, unknown> {
  const properties: Record<string, unknown> = { deliveryMode: PERSISTENT };
  for (const name in given) {
    const value: unknown = given[name as keyof typeof given];
    if (value !== undefined && name !== 'persistent' && name !== 'mandatory') properties[name] = value;
  }
  const { expiration, headers } = given as { expiration?: number; headers?: object };
  if (expiration !== undefined) properties.expiration = String(expiration);
  if (headers)
    properties.headers = Object.fromEntries(Object.entries(headers).filter(([, value]) => value !== undefined));
  return properties;
}
