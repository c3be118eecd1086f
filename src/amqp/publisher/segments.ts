/**
 * The outbox's folder: append-only files, each named for the sequence number of its first record, and a file that says
 * how many have been sent. The caller runs one operation at a time.
 */
import { mkdir, readdir, readFile, rm, stat, truncate, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { readRecords, recordSize, writeRecords, type OutboxRecord } from './records';
import { WINDOW } from './window';

interface Segment {
  first: number;
  /** The sequence number after its last. */
  end: number;
  bytes: number;
  /** Nothing is appended to a segment that has been read, or that an earlier run or a failed write may have torn. */
  sealed: boolean;
}

/** A segment is read whole, so it is small: some thousand small messages, which take a few ms to check. */
export const SEGMENT_BYTES = 2 ** 19;

const SEGMENT_NAME = /^(\d+)\.log$/;
const SENT_NAME = 'sent';

export class Segments {
  /** Every record before this one is done with. */
  sent = 0;
  /** The sequence number after the last that is on disk. */
  end = 0;
  bytes = 0;
  /** The last record was found cut off. */
  torn = false;
  private readonly segments: Segment[] = [];

  private constructor(private readonly folder: string) {}

  /** Of the segments, it reads only the last. */
  static async open(folder: string): Promise<Segments> {
    const opened = new Segments(folder);
    const names = await readdir(folder).catch(ifMissing<string[]>([]));
    const firsts = names.flatMap((name) => SEGMENT_NAME.exec(name)?.[1] ?? []).map(Number);
    const sent = await readFile(join(folder, SENT_NAME), 'utf8').catch(ifMissing(''));
    await opened.take(
      firsts.sort((a, b) => a - b),
      /^\d+$/.test(sent) ? Number(sent) : 0,
    );
    return opened;
  }

  /**
   * Writes each batch to a segment, all at once, since a write takes several turns of the event loop however small it
   * is. They are on the disk itself when this resolves. If it rejects, only those before `end` are kept.
   */
  async append(batches: OutboxRecord[][]): Promise<void> {
    const last = this.segments.at(-1);
    const continues = last !== undefined && !last.sealed && last.bytes < SEGMENT_BYTES;
    const targets = batches.map(([{ sequence }], index): Segment =>
      index === 0 && continues ? last : { first: sequence, end: sequence, bytes: 0, sealed: false },
    );
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    const results = await Promise.allSettled(targets.map((segment, index) => this.write(segment, batches[index])));

    let failure: PromiseRejectedResult | undefined;
    for (const [index, result] of results.entries()) {
      const segment = targets[index];
      if (result.status === 'rejected') failure ??= result;
      if (failure || result.status === 'rejected') {
        await this.undoWrite(segment);
        continue;
      }
      if (segment !== last) this.segments.push(segment);
      this.end = segment.end += batches[index].length;
      segment.bytes += result.value;
      this.bytes += result.value;
    }
    if (failure) throw failure.reason;
  }

  /** The whole records from `from` to the `end` of its segment, or of several if they hold few. */
  async read(from: number): Promise<{ records: OutboxRecord[]; end: number }> {
    const start = this.segments.findIndex(({ end }) => end > from);
    const wanted: Segment[] = [];
    let bytes = 0;
    for (const segment of this.segments.slice(start)) {
      segment.sealed = true;
      wanted.push(segment);
      bytes += segment.bytes;
      if (bytes >= WINDOW.bytes || segment.end - from >= WINDOW.count) break;
    }
    const recordsOf = async (segment: Segment): Promise<OutboxRecord[]> => {
      const records = readRecords(await readFile(this.fileOf(segment)).catch(ifMissing(Buffer.alloc(0))));
      return records.filter(({ sequence }) => sequence >= from && sequence < segment.end);
    };
    return { records: (await Promise.all(wanted.map(recordsOf))).flat(), end: wanted.at(-1)!.end };
  }

  /** Frees what lies before `sent`. With nothing left, the folder goes. */
  async release(sent: number): Promise<void> {
    const spent = this.segments.filter(({ end }) => end <= sent);
    await Promise.all(spent.map((segment) => rm(this.fileOf(segment), { force: true })));
    for (const { bytes } of this.segments.splice(0, spent.length)) this.bytes -= bytes;
    // A note that is torn or missing is a lower number, which sends messages again and loses none.
    if (this.segments.length) await writeFile(join(this.folder, SENT_NAME), String(sent));
    else await rm(this.folder, { recursive: true, force: true });
    this.sent = sent;
  }

  private async write(segment: Segment, records: OutboxRecord[]): Promise<number> {
    const bytes = writeRecords(records);
    await writeFile(this.fileOf(segment), bytes, { flag: segment.bytes ? 'a' : 'w', flush: true, mode: 0o600 });
    return bytes.length;
  }

  private async undoWrite(segment: Segment): Promise<void> {
    segment.sealed = true;
    const file = this.fileOf(segment);
    await (segment.bytes ? truncate(file, segment.bytes) : rm(file)).catch(() => {});
  }

  private async take(firsts: number[], sent: number): Promise<void> {
    for (const [index, first] of firsts.entries()) {
      const { size } = await stat(this.fileOf({ first }));
      this.segments.push({ first, end: firsts[index + 1] ?? first, bytes: size, sealed: true });
      this.bytes += size;
    }
    const last = this.segments.at(-1);
    if (!last) return this.release(0);

    const records = readRecords(await readFile(this.fileOf(last)));
    this.torn = records.reduce((sum, { body }) => sum + recordSize(body), 0) < last.bytes;
    this.end = last.end = records.length ? records.at(-1)!.sequence + 1 : last.first;
    // The next segment takes its name.
    if (!records.length) {
      await rm(this.fileOf(last));
      this.bytes -= this.segments.pop()!.bytes;
    }
    this.sent = Math.max(firsts[0], sent);
    this.end = Math.max(this.end, this.sent);
    if (this.sent === this.end) await this.release(this.sent);
  }

  private fileOf({ first }: Pick<Segment, 'first'>): string {
    return join(this.folder, `${String(first).padStart(15, '0')}.log`);
  }
}

function ifMissing<Value>(value: Value): (error: NodeJS.ErrnoException) => Value {
  return (error) => {
    if (error.code !== 'ENOENT') throw error;
    return value;
  };
}
