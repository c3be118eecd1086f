/**
 * Moves an outbox of version 0.2.0 into the store. That outbox is a folder of segments, each named for the sequence
 * number of its first record, and a file `sent` with the number of the first record that is still to be sent.
 */
import { readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { deserialize } from 'node:v8';
import { crc32 } from 'node:zlib';
import type { ListName } from '../../disk/protocol';
import type { DiskStore } from '../../disk/store';
import type { Message } from '../../messages';
import { reasonOf } from '../../values';
import type { Outgoing } from '../../messages/queue';
import { encodePublished, type Published } from './entry';

/** A record is this mark, a checksum of the rest, the body's length, a sequence number and the body. */
const MARK = Buffer.from([0xff, 0x48, 0x52, 1]);
const AT = { checksum: 4, length: 8, sequence: 12, body: 18 };

type Fields = [Outgoing['routingKey'], Outgoing['properties'], Outgoing['content'], msg: Message, isPayload: boolean];

/** The pause after a failure, such as a full disk. The messages that were moved are sent meanwhile, which makes room. */
const RETRY_MS = 30_000;

export class OutboxMigration {
  private failure: { reason: string; retryAt: number } | undefined;
  private running: Promise<void> | undefined;
  private isStopped = false;

  /** Without a `folder` there is nothing to do. `ended` hears of the end of each attempt. */
  constructor(
    private folder: string | undefined,
    private readonly store: DiskStore,
    private readonly list: ListName,
    private readonly log: { warn(text: string): void },
    private readonly ended: () => void,
  ) {}

  /** Newer messages have to wait. */
  get blocksNewMessages(): boolean {
    return this.folder !== undefined && !this.failure;
  }

  get fault(): string | undefined {
    return this.failure?.reason;
  }

  /** Begins an attempt, if one is due. */
  proceed(now: number): void {
    if (!this.folder || this.running || this.isStopped || !this.store.isOpen) return;
    if (this.failure && now < this.failure.retryAt) return;
    this.failure = undefined;
    this.running = this.move(this.folder)
      .catch((error) => {
        this.failure = { reason: `${reasonOf(error)}, so messages stay in ${this.folder}`, retryAt: now + RETRY_MS };
        this.log.warn(this.failure.reason);
      })
      .then(() => {
        this.running = undefined;
        if (!this.isStopped) this.ended();
      });
  }

  /** The next start goes on with the rest. */
  async stop(): Promise<void> {
    this.isStopped = true;
    await this.running;
  }

  /**
   * Each segment is deleted once the store has its records. A record's position comes from its sequence number, so it
   * lies before all newer messages, and a segment that is moved twice after a crash is stored once.
   */
  private async move(folder: string): Promise<void> {
    const names = await readdir(folder);
    const sent = names.includes('sent') ? Number(await readFile(join(folder, 'sent'), 'utf8')) || 0 : 0;
    for (const name of names.filter((each) => /^\d+\.log$/.test(each)).sort()) {
      if (this.isStopped) return;
      const { records, isWhole } = readSegment(await readFile(join(folder, name)));
      if (!isWhole) this.log.warn('A message that was cut off or damaged in the outbox is left out');
      const moves = records.flatMap(({ sequence, body }) => {
        if (sequence < sent) return [];
        const place = { list: this.list, position: 2 * (sequence + 1) };
        return this.store.put({ ...place, replaces: place, encode: () => encodePublished(readPublished(body)) });
      });
      await Promise.all(moves);
      await rm(join(folder, name));
    }
    await rm(folder, { recursive: true });
    this.folder = undefined;
  }
}

function readSegment(bytes: Buffer): { records: { sequence: number; body: Buffer }[]; isWhole: boolean } {
  const records = [];
  let [start, wholeBytes] = [0, 0];
  while (start >= 0 && start + AT.body <= bytes.length) {
    const end = start + AT.body + bytes.readUInt32BE(start + AT.length);
    const checksum = bytes.readUInt32BE(start + AT.checksum);
    if (end <= bytes.length && checksum === crc32(bytes.subarray(start + AT.length, end))) {
      const sequence = bytes.readUIntBE(start + AT.sequence, AT.body - AT.sequence);
      records.push({ sequence, body: bytes.subarray(start + AT.body, end) });
      wholeBytes += end - start;
      start = end;
    } else {
      start = bytes.indexOf(MARK, start + 1);
    }
  }
  return { records, isWhole: wholeBytes === bytes.length };
}

function readPublished(body: Buffer): Published {
  const [routingKey, properties, content, msg, isPayload] = deserialize(body) as Fields;
  if (isPayload) msg.payload = content;
  return { outgoing: { routingKey, properties, content }, msg };
}
