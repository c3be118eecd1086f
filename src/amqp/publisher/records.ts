/** The outbox's records. Each is a mark, a checksum of the rest, the body's length, a sequence number and the body. */
import { crc32 } from 'node:zlib';

export interface OutboxRecord {
  sequence: number;
  body: Buffer;
}

/** By which a reader finds the next record after a damaged one. Its last byte is the format's version. */
const MARK = Buffer.from([0xff, 0x48, 0x52, 1]);
const AT = { checksum: 4, length: 8, sequence: 12, body: 18 };
const SEQUENCE_BYTES = AT.body - AT.sequence;

export function recordSize(body: Buffer): number {
  return AT.body + body.length;
}

export function writeRecords(records: OutboxRecord[]): Buffer {
  const bytes = Buffer.allocUnsafe(records.reduce((sum, { body }) => sum + recordSize(body), 0));
  let start = 0;
  for (const { sequence, body } of records) {
    const end = start + recordSize(body);
    bytes.set(MARK, start);
    bytes.writeUInt32BE(body.length, start + AT.length);
    bytes.writeUIntBE(sequence, start + AT.sequence, SEQUENCE_BYTES);
    bytes.set(body, start + AT.body);
    bytes.writeUInt32BE(crc32(bytes.subarray(start + AT.length, end)), start + AT.checksum);
    start = end;
  }
  return bytes;
}

/** The records that are whole. */
export function readRecords(bytes: Buffer): OutboxRecord[] {
  const records: OutboxRecord[] = [];
  let start = 0;
  while (start >= 0 && start + AT.body <= bytes.length) {
    const end = start + AT.body + bytes.readUInt32BE(start + AT.length);
    const checksum = bytes.readUInt32BE(start + AT.checksum);
    if (end <= bytes.length && checksum === crc32(bytes.subarray(start + AT.length, end))) {
      const sequence = bytes.readUIntBE(start + AT.sequence, SEQUENCE_BYTES);
      records.push({ sequence, body: bytes.subarray(start + AT.body, end) });
      start = end;
    } else {
      start = bytes.indexOf(MARK, start + 1);
    }
  }
  return records;
}
