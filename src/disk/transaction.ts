/** Applies one batch of changes, and holds each account to its size limit. */
import type { Catalogue, List } from './catalogue';
import { footprintOf, type DataFile } from './data-file';
import { adviceFor } from './errors';
import { keyOf, positionOf, rangeAfter } from './keys';
import { CHANGE, CHANGE_FIELDS, NONE, OVER_LIMIT } from './protocol';
import type { Batch, BatchResult, Limit, ListChange, ListName } from './protocol';

/**
 * A list may grow only while this share of its own size stays free in its account. One list therefore takes 95 % of the
 * limit at most, and a list that nobody empties leaves room for the others. Network switches share their buffers this way.
 */
const FREE_SHARE = 1 / 20;
/** Each list takes some 500 bytes of memory. More than this many is a flow that puts an id into each routing key. */
const MAX_LISTS = 50_000;

type Events = Pick<ListChange, 'firstAdded' | 'dropped' | 'droppedThrough'>;

export class Transaction {
  private readonly refusals = new Map<number, string>();
  private readonly events = new Map<List, Events>();

  constructor(
    private readonly file: DataFile,
    private readonly catalogue: Catalogue,
    private readonly batch: Batch,
  ) {}

  /** With a `refusal`, every new record is refused for that reason, and only the plain removals are made. */
  run(refusal?: string): BatchResult {
    const { file, catalogue, batch, refusals } = this;
    const { changes, lists, limits } = batch;
    const bytes = Buffer.from(batch.bytes.buffer);
    let changed: List[] = [];
    file.transaction(() => {
      for (let at = 0, offset = 0; at < changes.length; at += CHANGE_FIELDS) {
        const from = changes[at + CHANGE.fromList] === NONE ? undefined : lists[changes[at + CHANGE.fromList]];
        const fromPosition = changes[at + CHANGE.fromPosition];
        if (changes[at + CHANGE.toList] === NONE) {
          this.remove(from, fromPosition);
          continue;
        }
        const to = lists[changes[at + CHANGE.toList]];
        const position = changes[at + CHANGE.toPosition];
        const record = bytes.subarray(offset, (offset += changes[at + CHANGE.length]));
        const problem = refusal ?? this.makeRoom(to, record.length, limits[changes[at + CHANGE.limit]]);
        if (problem) {
          refusals.set(at / CHANGE_FIELDS, problem);
          continue;
        }
        this.remove(from, fromPosition);
        this.add(to, position, record, to !== from || position !== fromPosition);
      }
      changed = catalogue.save(file.records, batch.time);
    });
    const changeOf = (list: List): ListChange => ({ count: list.count, bytes: list.bytes, ...this.eventsOf(list) });
    return { refusals, lists: new Map(changed.map((list) => [list.name, changeOf(list)])) };
  }

  /** Returns why there is no room. */
  private makeRoom(name: ListName, length: number, limit: Limit | undefined): string | undefined {
    const { catalogue } = this;
    if (limit && catalogue.size >= MAX_LISTS && !catalogue.find(name)) {
      return `Check Routing key or msg.topic: ${MAX_LISTS} queues hold messages already`;
    }
    try {
      this.file.allocate(length);
    } catch (error) {
      return adviceFor(error);
    }
    if (!limit) return undefined;

    const list = catalogue.find(name) ?? catalogue.create(name);
    const roomBeside = (used: number): number => limit.bytes - used - footprintOf(length);
    const fits = (): boolean => roomBeside(catalogue.bytesOf(list.account)) >= FREE_SHARE * list.bytes;
    if (fits()) return undefined;
    if (!limit.dropOldest) return OVER_LIMIT;

    const droppable = catalogue.all.filter(({ account, kind }) => account === list.account && kind === list.kind);
    const droppableBytes = droppable.reduce((sum, { bytes }) => sum + bytes, 0);
    if (roomBeside(catalogue.bytesOf(list.account) - droppableBytes) < 0) return OVER_LIMIT;
    while (!fits()) this.dropOldest(droppable.reduce((largest, each) => (each.bytes > largest.bytes ? each : largest)));
    return undefined;
  }

  private dropOldest(list: List): void {
    const [key] = this.file.records.getKeys({ ...rangeAfter(list.id, 0), limit: 1 });
    const events = this.eventsOf(list);
    events.dropped++;
    events.droppedThrough = positionOf(key);
    this.remove(list.name, events.droppedThrough);
  }

  /** Only odd positions, which lie in the future when they are chosen, can be taken already. */
  private add(name: ListName, position: number, record: Buffer, isNew: boolean): void {
    const { catalogue } = this;
    const list = catalogue.find(name) ?? catalogue.create(name);
    if (position % 2) while (this.file.records.doesExist(keyOf(list.id, position))) position += 2;
    this.file.records.putSync(keyOf(list.id, position), record);
    catalogue.resize(list, 1, footprintOf(record.length));
    const events = this.eventsOf(list);
    if (isNew) events.firstAdded = Math.min(events.firstAdded, position);
  }

  private remove(name: ListName | undefined, position: number): void {
    const list = name && this.catalogue.find(name);
    if (!list) return;
    const key = keyOf(list.id, position);
    const length = this.file.records.getBinaryFast(key)?.length;
    if (length === undefined) return;
    this.file.records.removeSync(key);
    this.catalogue.resize(list, -1, -footprintOf(length));
  }

  private eventsOf(list: List): Events {
    if (!this.events.has(list)) this.events.set(list, { firstAdded: Infinity, dropped: 0, droppedThrough: 0 });
    return this.events.get(list)!;
  }
}
