/** Packs waiting changes for the store's thread. */
import type { Fifo } from '../runtime/fifo';
import { reasonOf } from '../values';
import { BATCH_BUFFER_BYTES, CHANGE, CHANGE_FIELDS, NONE, type Batch, type Limit, type ListName } from './protocol';

export interface Place {
  list: ListName;
  position: number;
}

/** A record is a row of parts, each with its length before it. */
export type Part = string | Uint8Array;

export interface NewRecord {
  list: ListName;
  /** Called when the record is written, so that a burst of records is encoded a batch at a time. */
  encode(): Part[];
  /** By default, after all that the list holds. */
  position?: number;
  /** It is placed this far in the future. */
  delaySeconds?: number;
  /** Without one, the record is refused only by a full disk. */
  limit?: Limit;
  /** The record that is removed in the same transaction, unless the new one is refused. */
  replaces?: Place;
}

export interface Change {
  remove: Place | undefined;
  add: NewRecord | undefined;
  done(refusal?: string): void;
}

/** What is packed at a time. It holds the event loop for 2 to 30 ms, and shares one sync among many messages. */
const MAX_BATCH = { changes: 4000, bytes: BATCH_BUFFER_BYTES / 2 };
const LENGTH_BYTES = 4;

export function partsOf(record: Buffer): Buffer[] {
  const parts: Buffer[] = [];
  for (let start = LENGTH_BYTES; start <= record.length;) {
    const end = start + record.readUInt32LE(start - LENGTH_BYTES);
    parts.push(record.subarray(start, end));
    start = end + LENGTH_BYTES;
  }
  return parts;
}

/**
 * Only one batch may be in use at a time, since all share their memory with the thread. Allocating or transferring memory
 * for each batch causes full garbage collections, which cost more than all the rest.
 */
export class BatchPacker {
  private shared: Buffer | undefined;

  constructor(private readonly positionOf: (record: NewRecord) => number) {}

  /** Takes the first changes of `waiting`. */
  pack(waiting: Fifo<Change>): { batch: Omit<Batch, 'time'>; changes: Change[] } {
    const lists = new Map<ListName, number>();
    const limits = new Map<Limit, number>();
    const changes: Change[] = [];
    const fields = new Float64Array(CHANGE_FIELDS * Math.min(waiting.length, MAX_BATCH.changes));
    let bytes = (this.shared ??= Buffer.from(new SharedArrayBuffer(BATCH_BUFFER_BYTES)));
    let size = 0;

    while (waiting.length && changes.length * CHANGE_FIELDS < fields.length && size < MAX_BATCH.bytes) {
      const change = waiting.shift()!;
      const { remove, add } = change;
      const parts = encode(change);
      if (!parts) continue;
      const start = size;
      for (const part of parts) {
        bytes = withRoom(bytes, size, part);
        size = writePart(bytes, size, part);
      }
      const at = CHANGE_FIELDS * (changes.push(change) - 1);
      fields[at + CHANGE.fromList] = indexIn(lists, remove?.list);
      fields[at + CHANGE.fromPosition] = remove?.position ?? 0;
      fields[at + CHANGE.toList] = indexIn(lists, add?.list);
      fields[at + CHANGE.toPosition] = add ? this.positionOf(add) : 0;
      fields[at + CHANGE.length] = size - start;
      fields[at + CHANGE.limit] = indexIn(limits, add?.limit);
    }
    const packed = fields.subarray(0, CHANGE_FIELDS * changes.length);
    return {
      batch: {
        lists: [...lists.keys()],
        limits: [...limits.keys()],
        changes: packed,
        bytes: bytes.subarray(0, size),
      },
      changes,
    };
  }
}

/** A record that cannot be encoded is refused by itself. */
function encode(change: Change): Part[] | undefined {
  try {
    return change.add?.encode() ?? [];
  } catch (error) {
    change.done(`Check the message, which cannot be stored: ${reasonOf(error)}`);
    return undefined;
  }
}

function withRoom(bytes: Buffer, used: number, part: Part): Buffer {
  // A character takes three bytes at most, so most texts need not be measured.
  if (used + LENGTH_BYTES + 3 * part.length <= bytes.length) return bytes;
  const needed = used + LENGTH_BYTES + Buffer.byteLength(part);
  if (needed <= bytes.length) return bytes;
  const larger = Buffer.allocUnsafeSlow(needed + MAX_BATCH.bytes);
  bytes.copy(larger, 0, 0, used);
  return larger;
}

/** Returns the offset after it. */
function writePart(bytes: Buffer, offset: number, part: Part): number {
  const start = offset + LENGTH_BYTES;
  let { length } = part;
  if (typeof part !== 'string') bytes.set(part, start);
  else if (length) length = bytes.write(part, start);
  bytes.writeUInt32LE(length, offset);
  return start + length;
}

function indexIn<Item>(indexes: Map<Item, number>, item: Item | undefined): number {
  if (item === undefined) return NONE;
  if (!indexes.has(item)) indexes.set(item, indexes.size);
  return indexes.get(item)!;
}
