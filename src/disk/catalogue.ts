/** The store's lists and their sizes. They are saved in the transaction that changes them, so they are always exact. */
import type { Environment } from './environment';
import { CATALOGUE, keyOf, positionOf, rangeAfter } from './keys';
import { partsOfName, type ListName, type ListSize } from './protocol';

export interface List extends ListSize {
  readonly id: number;
  readonly name: ListName;
  readonly account: string;
  readonly kind: string;
}

const FORMAT = 1;
const HEADER = 0;

export class Catalogue {
  /** The store's time at its last commit. */
  readonly time: number;
  private readonly lists = new Map<ListName, List>();
  private readonly accounts = new Map<string, number>();
  private readonly changed = new Set<List>();
  /** The ids of forgotten lists. A queue that is emptied after each message would otherwise use up all ids. */
  private readonly freeIds: number[] = [];
  private lastId = CATALOGUE;

  constructor(records: Environment) {
    const header = records.get(keyOf(CATALOGUE, HEADER));
    const { format = FORMAT, time = 0 } = JSON.parse(header?.toString() ?? '{}') as Record<string, number>;
    if (format !== FORMAT) throw new Error('a newer version of Headroom has written it');
    this.time = time;
    for (const { key, value } of records.getRange(rangeAfter(CATALOGUE, HEADER))) {
      const [name, count, bytes] = JSON.parse(value.toString()) as [ListName, number, number];
      this.resize(this.create(name, positionOf(key)), count, bytes);
    }
    this.changed.clear();
  }

  get all(): List[] {
    return [...this.lists.values()];
  }

  get size(): number {
    return this.lists.size;
  }

  find(name: ListName): List | undefined {
    return this.lists.get(name);
  }

  create(name: ListName, id = this.freeIds.pop() ?? this.lastId + 1): List {
    const { account, kind } = partsOfName(name);
    const list = { id, name, account, kind, count: 0, bytes: 0 };
    this.lastId = Math.max(this.lastId, id);
    this.lists.set(name, list);
    this.changed.add(list);
    return list;
  }

  bytesOf(account: string): number {
    return this.accounts.get(account) ?? 0;
  }

  resize(list: List, count: number, bytes: number): void {
    list.count += count;
    list.bytes += bytes;
    this.accounts.set(list.account, this.bytesOf(list.account) + bytes);
    this.changed.add(list);
  }

  /** Writes the lists that have changed, and returns them. An empty list is forgotten. */
  save(records: Environment, time: number): List[] {
    const changed = [...this.changed];
    this.changed.clear();
    for (const { id, name, count, bytes } of changed) {
      if (count) {
        records.putSync(keyOf(CATALOGUE, id), Buffer.from(JSON.stringify([name, count, bytes])));
      } else {
        records.removeSync(keyOf(CATALOGUE, id));
        this.lists.delete(name);
        this.freeIds.push(id);
      }
    }
    if (changed.length)
      records.putSync(keyOf(CATALOGUE, HEADER), Buffer.from(JSON.stringify({ format: FORMAT, time })));
    return changed;
  }
}
