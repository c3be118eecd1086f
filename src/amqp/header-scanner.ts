/** Finds the header table of each delivery in the bytes that a broker sends. The layouts are those of AMQP 0-9-1, 4.2. */

/** A frame is its type, channel and size, then its payload, then an end mark. */
const FRAME = { channelAt: 1, sizeAt: 3, payloadAt: 7, overhead: 8, endMark: 0xce };
const FRAME_TYPE = { method: 1, contentHeader: 2 };
/** The class and the method, as one number. */
const METHOD = { deliver: 0x003c_003c, getOk: 0x003c_0047 };
/** In a content header's payload. The properties follow the flags, in the order of their bits. */
const FLAGS_AT = 12;
const FLAG = { contentType: 0x8000, contentEncoding: 0x4000, headers: 0x2000 };
/** Tables that nobody takes are dropped past this many, which is several times what one read can hold. */
const MAX_TABLES = 10_000;

const NOTHING = Buffer.alloc(0);

export class HeaderScanner {
  /** By consumer tag and delivery tag. */
  private readonly tables = new Map<string, Buffer>();
  /** By channel, where its last method lies. A content header belongs to that method. */
  private readonly methods: ({ bytes: Buffer; at: number } | undefined)[] = [];
  private unfinished: Buffer = NOTHING;
  /** What is still to come of a frame that is of no interest, such as a body's. */
  private toSkip = 0;

  /** Throws on bytes that are no frames, and is of no use after that. */
  scan(chunk: Buffer): void {
    const bytes = this.unfinished.length ? Buffer.concat([this.unfinished, chunk]) : chunk;
    let at = this.toSkip;
    while (at + FRAME.payloadAt <= bytes.length) {
      const type = bytes[at];
      const end = at + FRAME.overhead + bytes.readUInt32BE(at + FRAME.sizeAt);
      if (type === FRAME_TYPE.method || type === FRAME_TYPE.contentHeader) {
        if (end > bytes.length) break;
        if (bytes[end - 1] !== FRAME.endMark) throw new Error('a frame does not end where it should');
        const channel = bytes.readUInt16BE(at + FRAME.channelAt);
        if (type === FRAME_TYPE.method) this.methods[channel] = { bytes, at: at + FRAME.payloadAt };
        else this.keepTable(channel, bytes, at + FRAME.payloadAt);
      }
      at = end;
    }
    this.toSkip = Math.max(0, at - bytes.length);
    this.unfinished = at < bytes.length ? bytes.subarray(at) : NOTHING;
  }

  /** The table's fields, without its length. A message that was fetched with `get` has an empty consumer tag. */
  take(consumerTag: string, deliveryTag: number): Buffer | undefined {
    const key = `${consumerTag} ${deliveryTag}`;
    const table = this.tables.get(key);
    this.tables.delete(key);
    return table;
  }

  private keepTable(channel: number, bytes: Buffer, payloadAt: number): void {
    const flags = bytes.readUInt16BE(payloadAt + FLAGS_AT);
    if (!(flags & FLAG.headers)) return;
    let at = payloadAt + FLAGS_AT + 2;
    if (flags & FLAG.contentType) at += 1 + bytes[at];
    if (flags & FLAG.contentEncoding) at += 1 + bytes[at];
    const length = bytes.readUInt32BE(at);
    // Tags begin again on each channel, so an empty table must still displace one that nobody took.
    const key = (length > 0 || this.tables.size > 0) && this.keyOfDelivery(channel);
    if (!key) return;
    if (!length) return void this.tables.delete(key);

    if (this.tables.size >= MAX_TABLES) this.tables.delete(this.tables.keys().next().value!);
    // A copy, which does not keep the whole chunk in memory.
    this.tables.set(key, Buffer.from(bytes.subarray(at + 4, at + 4 + length)));
  }

  private keyOfDelivery(channel: number): string | undefined {
    const { bytes, at } = this.methods[channel]!;
    const method = bytes.readUInt32BE(at);
    if (method === METHOD.getOk) return ` ${bytes.readBigUInt64BE(at + 4)}`;
    if (method !== METHOD.deliver) return undefined;
    const tagEnd = at + 5 + bytes[at + 4];
    return `${bytes.toString('utf8', at + 5, tagEnd)} ${bytes.readBigUInt64BE(tagEnd)}`;
  }
}
