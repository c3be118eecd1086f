/** Reads a table of headers without loss, into the notation in which amqplib writes a value of a given type. */
import { isUtf8 } from 'node:buffer';

export type FieldTable = Record<string, unknown>;

/** Such as `{ '!': 'int32', value: 5 }`. */
export interface TypedValue {
  '!': string;
  value: unknown;
}

/** Far above the three levels of `x-death`, and far below what the stack holds. */
export const MAX_HEADER_LEVELS = 64;

/** By RabbitMQ's tag. */
const FIXED_SIZE: Record<string, [type: string, size: number, read: (bytes: Buffer) => unknown]> = {
  b: ['int8', 1, (bytes) => bytes.readInt8()],
  B: ['uint8', 1, (bytes) => bytes.readUInt8()],
  s: ['int16', 2, (bytes) => bytes.readInt16BE()],
  u: ['uint16', 2, (bytes) => bytes.readUInt16BE()],
  I: ['int32', 4, (bytes) => bytes.readInt32BE()],
  i: ['uint32', 4, (bytes) => bytes.readUInt32BE()],
  l: ['int64', 8, (bytes) => numberOrDigits(bytes.readBigInt64BE())],
  L: ['int64', 8, (bytes) => numberOrDigits(bytes.readBigInt64BE())],
  T: ['timestamp', 8, (bytes) => numberOrDigits(bytes.readBigUInt64BE())],
  f: ['float', 4, (bytes) => bytes.readFloatBE()],
  d: ['double', 8, (bytes) => bytes.readDoubleBE()],
  D: ['decimal', 5, (bytes) => ({ places: bytes[0], digits: bytes.readUInt32BE(1) })],
};

export function isTyped(value: unknown): value is TypedValue {
  return typeof value === 'object' && value !== null && Object.hasOwn(value, '!');
}

/** Every number comes with its type. Throws if the table is nested too deeply. */
export function readTable(bytes: Buffer): FieldTable {
  return new FieldReader(bytes, MAX_HEADER_LEVELS).table();
}

class FieldReader {
  private at = 0;

  constructor(
    private readonly bytes: Buffer,
    /** How many more levels may be nested, this one included. */
    private readonly levels: number,
  ) {
    if (levels < 1) throw new Error(`its headers are nested more than ${MAX_HEADER_LEVELS} deep`);
  }

  table(): FieldTable {
    const fields: [string, unknown][] = [];
    while (this.at < this.bytes.length) fields.push([this.next(this.byte()).toString(), this.value()]);
    return Object.fromEntries(fields);
  }

  private array(): unknown[] {
    const values: unknown[] = [];
    while (this.at < this.bytes.length) values.push(this.value());
    return values;
  }

  private value(): unknown {
    const tag = String.fromCharCode(this.byte());
    switch (tag) {
      case 'V':
        return null;
      case 't':
        return this.byte() !== 0;
      case 'x':
        return this.sized();
      case 'S': {
        const bytes = this.sized();
        return isUtf8(bytes) ? bytes.toString() : bytes;
      }
      case 'A':
        return new FieldReader(this.sized(), this.levels - 1).array();
      case 'F': {
        const table = new FieldReader(this.sized(), this.levels - 1).table();
        return isTyped(table) ? { '!': 'table', value: table } : table;
      }
      default: {
        const [type, size, read] = FIXED_SIZE[tag];
        return { '!': type, value: read(this.next(size)) };
      }
    }
  }

  private byte(): number {
    return this.bytes[this.at++];
  }

  private next(size: number): Buffer {
    return this.bytes.subarray(this.at, (this.at += size));
  }

  private sized(): Buffer {
    return this.next(this.next(4).readUInt32BE());
  }
}

function numberOrDigits(value: bigint): number | string {
  return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
}
