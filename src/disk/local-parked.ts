import { Turns } from '../turns';
import { MAX_LISTED_BYTES, type FailedMessage, type ParkedMessages, type QueueMessage } from '../work/source';
import type { Part } from './batch';
import type { ListName } from './protocol';
import { pagesOf } from './reader';
import type { DiskStore, StoredRecord } from './store';
import { decodeMessage, encodeMessage, type ReadMessage } from './stored-message';

export function messageOf({ content, routingKey, properties, defect }: ReadMessage): QueueMessage {
  const message = { content, exchange: '', routingKey, properties };
  return defect ? { ...message, defect } : message;
}

export async function failedMessagesOf(
  store: DiskStore,
  list: ListName,
  after: number,
  maxCount: number,
): Promise<FailedMessage[]> {
  const { records } = await store.read(list, { after, until: Infinity, maxCount, maxBytes: MAX_LISTED_BYTES });
  return records.map(failedMessageOf);
}

/** The parked messages of a local queue. A message's id is its position. */
export class LocalParked implements ParkedMessages {
  /** One change at a time, so that two clicks cannot retry one message twice. */
  private readonly turns = new Turns();

  constructor(
    private readonly store: DiskStore,
    readonly name: ListName,
    private readonly queue: ListName,
  ) {}

  list(limit: number): Promise<FailedMessage[]> {
    return failedMessagesOf(this.store, this.name, 0, limit);
  }

  async read(id: string): Promise<FailedMessage> {
    return failedMessageOf(await this.find(id));
  }

  edit(id: string, { content, properties }: Pick<QueueMessage, 'content' | 'properties'>): Promise<void> {
    return this.turns.run(async () => {
      const { position, bytes } = await this.find(id);
      const place = { list: this.name, position };
      const encode = (): Part[] => encodeMessage({ ...decodeMessage(bytes), content, properties });
      await this.store.put({ ...place, encode, replaces: place });
    });
  }

  retry(id: string): Promise<void> {
    return this.turns.run(async () => this.putBack(await this.find(id)));
  }

  retryAll(): Promise<number> {
    return this.turns.run(async () => {
      let count = 0;
      for await (const records of pagesOf(this.store, this.name)) {
        await Promise.all(records.map((record) => this.putBack(record)));
        count += records.length;
      }
      return count;
    });
  }

  delete(id: string): Promise<void> {
    return this.turns.run(async () => {
      const { position } = await this.find(id);
      await new Promise<void>((removed) => this.store.remove({ list: this.name, position }, removed));
    });
  }

  private putBack({ position, bytes }: StoredRecord): Promise<void> {
    const encode = (): Part[] => encodeMessage({ ...decodeMessage(bytes), failure: { attempts: 0, reason: '' } });
    return this.store.put({ list: this.queue, encode, replaces: { list: this.name, position } });
  }

  private async find(id: string): Promise<StoredRecord> {
    const position = /^[1-9]\d*$/.test(id) ? Number(id) : 1;
    const range = { after: position - 1, until: position, maxCount: 1, maxBytes: Infinity };
    const [record] = (await this.store.read(this.name, range)).records;
    if (!record) throw new Error('No parked message has this id. It may have been retried or deleted');
    return record;
  }
}

function failedMessageOf({ position, bytes }: StoredRecord): FailedMessage {
  const stored = decodeMessage(bytes);
  return {
    attempts: 0,
    reason: '',
    timestamp: undefined,
    ...stored.failure,
    id: `${position}`,
    message: messageOf(stored),
  };
}
