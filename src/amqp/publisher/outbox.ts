import { reasonOf } from '../../values';
import { Fifo } from '../fifo';
import { recordSize, type OutboxRecord } from './records';
import { SEGMENT_BYTES, type Segments } from './segments';

export interface OutboxListener {
  /** The records before this sequence number are on disk. */
  written(end: number): void;
  /** None of the records that were not yet on disk is kept, and their sequence numbers are free again. */
  writeFailed(): void;
  /** `read` has more to give. */
  loaded(): void;
  warn(text: string): void;
}

/** After a failure the disk is left alone for this long. */
const DISK_RETRY_MS = 1000;
/** More than a flow can make in the turns of the event loop that one write takes. */
const MOST_SEGMENTS_AT_ONCE = 64;
/** A disk that is this far behind is slower than the flow, and memory must not make up for it without end. */
const MOST_UNWRITTEN_BYTES = 512 * 2 ** 20;

/** A queue of records on disk. Its methods return at once; the disk follows, one operation at a time. */
export class Outbox {
  /** The sequence number of the next record to be read. */
  cursor: number;
  /** That of the next to be appended. */
  end: number;
  /** Why the last record was refused, until there is room again. */
  fault: string | undefined;
  private unwritten = new Fifo<OutboxRecord>();
  private unwrittenBytes = 0;
  private readonly loaded = new Fifo<OutboxRecord>();
  private loadedEnd = 0;
  /** Safety copies that lie among the unread records, and are passed over. */
  private readonly copies = new Set<number>();
  private released: number;
  private readonly scheduled = new Set<string>();
  private work: Promise<void> = Promise.resolve();
  /** Segments for the next write. It starts small, as writes that share the last of a disk's space all fail. */
  private width = 1;
  private failedAt = -Infinity;
  /** The last fault in the log, until a write leaves room. */
  private logged: string | undefined;

  constructor(
    private readonly segments: Segments,
    private readonly limitBytes: number,
    private readonly listener: OutboxListener,
  ) {
    this.cursor = this.released = segments.sent;
    this.end = segments.end;
    if (segments.torn) listener.warn('A message that was cut off or damaged in the outbox is left out');
  }

  get unread(): number {
    return this.end - this.cursor;
  }

  get bytes(): number {
    return this.segments.bytes + this.unwrittenBytes;
  }

  /**
   * Returns the record's sequence number, or `undefined` if there is no room. A record that is `inHand` is a safety copy
   * of a message being sent, and is not read in this run.
   */
  append(body: Buffer, inHand = false): number | undefined {
    if (this.isResting) return undefined;
    if (this.bytes + recordSize(body) > this.limitBytes) {
      this.setFault(`Raise Outbox limit: the outbox is full at ${Math.round(this.limitBytes / 2 ** 20)} MB`);
      return undefined;
    }
    if (this.unwrittenBytes > MOST_UNWRITTEN_BYTES) {
      this.setFault('Publish more slowly, or use a faster disk: the outbox cannot keep up');
      return undefined;
    }
    if (inHand && this.unread) this.copies.add(this.end);
    else if (inHand) this.cursor++;
    this.unwritten.push({ sequence: this.end, body });
    this.unwrittenBytes += recordSize(body);
    this.schedule('write', () => this.write());
    return this.end++;
  }

  /** The next record, if it is at hand. Otherwise it is fetched, and the listener told. */
  read(): OutboxRecord | undefined {
    let record: OutboxRecord | undefined;
    do {
      record = this.loaded.shift();
      if (record) this.cursor = this.loaded.length ? record.sequence + 1 : this.loadedEnd;
    } while (record && this.copies.delete(record.sequence));
    if (!this.loaded.length && this.unread) this.schedule('load', () => this.load());
    return record;
  }

  /** The records before this one, which have all been read, need no keeping. */
  release(sequence: number): void {
    this.released = sequence;
    if (!this.bytes && !this.isResting) this.fault = undefined;
    if (sequence <= this.segments.sent) return;
    this.schedule('release', async () => {
      // What is not noted as sent is only sent again, and the next call tries anew.
      await this.segments.release(Math.min(this.released, this.segments.end)).catch(() => {});
    });
  }

  /** Resolves when the disk has caught up. */
  async settled(): Promise<void> {
    for (let awaited; awaited !== this.work;) await (awaited = this.work);
  }

  private get isResting(): boolean {
    return performance.now() - this.failedAt < DISK_RETRY_MS;
  }

  private schedule(name: string, operation: () => Promise<void>): void {
    if (this.scheduled.has(name)) return;
    this.scheduled.add(name);
    this.work = this.work.then(() => {
      this.scheduled.delete(name);
      return operation();
    });
  }

  private async write(): Promise<void> {
    const { segments } = this;
    const batches: OutboxRecord[][] = [];
    while (this.unwritten.length && batches.length < this.width) batches.push(this.nextBatch());
    if (!batches.length) return;
    const before = segments.bytes;
    try {
      await segments.append(batches);
    } catch (error) {
      this.listener.written(segments.end);
      return this.rollBack(error);
    }
    this.width = Math.min(MOST_SEGMENTS_AT_ONCE, 2 * batches.length);
    this.unwrittenBytes -= segments.bytes - before;
    if (this.bytes + SEGMENT_BYTES < this.limitBytes) this.fault = this.logged = undefined;
    if (this.unwritten.length) this.schedule('write', () => this.write());
    this.listener.written(segments.end);
  }

  private nextBatch(): OutboxRecord[] {
    const batch: OutboxRecord[] = [];
    for (let bytes = 0; this.unwritten.length && bytes < SEGMENT_BYTES; bytes += recordSize(batch.at(-1)!.body)) {
      batch.push(this.unwritten.shift()!);
    }
    return batch;
  }

  private rollBack(error: unknown): void {
    this.unwritten = new Fifo();
    this.unwrittenBytes = 0;
    this.end = this.segments.end;
    this.cursor = Math.min(this.cursor, this.end);
    this.released = Math.min(this.released, this.end);
    for (const sequence of this.copies) if (sequence >= this.end) this.copies.delete(sequence);
    this.width = 1;
    this.failedAt = performance.now();
    const isFull = /ENOSPC|EDQUOT|EFBIG/.test(reasonOf(error));
    this.setFault(isFull ? 'Free disk space: the disk is full' : `Check the headroom folder: ${reasonOf(error)}`);
    this.listener.writeFailed();
  }

  private async load(): Promise<void> {
    const { cursor, segments } = this;
    if (this.loaded.length || cursor >= segments.end) return;
    try {
      const { records, end } = await segments.read(cursor);
      const damaged = end - cursor - records.length;
      if (damaged) this.listener.warn(`Messages that were damaged in the outbox are left out: ${damaged}`);
      for (const record of records) this.loaded.push(record);
      this.loadedEnd = end;
      if (!records.length) this.cursor = end;
    } catch (error) {
      return this.setFault(`Check the headroom folder: the outbox cannot be read: ${reasonOf(error)}`);
    }
    this.listener.loaded();
  }

  private setFault(fault: string): void {
    if (!this.fault && fault !== this.logged) this.listener.warn(fault);
    this.fault = this.logged = fault;
  }
}
