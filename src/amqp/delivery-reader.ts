/**
 * Reads a consumer's deliveries straight from the bytes that a broker sends, and leaves all other frames to amqplib. Each
 * frame is read once and each body is copied once, where amqplib allocates about three times the size of a body. The
 * layouts are those of AMQP 0-9-1, 4.2.
 */
import type { ConsumeMessage } from 'amqplib';
import { readTable } from './field-table';
import { FRAME, FRAME_TYPE, METHOD } from './header-scanner';
import { plainHeaders } from './headers';

/** `table` holds the bytes of the headers, unless there are none. */
export type Receiver = (message: ConsumeMessage, table: Buffer | undefined) => void;

/** Passed on in place of a read that held only deliveries, or amqplib would take the connection for silent. */
const HEARTBEAT = Buffer.from([FRAME_TYPE.heartbeat, 0, 0, 0, 0, 0, 0, FRAME.endMark]);

interface Unfinished {
  message: ConsumeMessage;
  receiver: Receiver;
  table: Buffer | undefined;
  filled: number;
}

export class DeliveryReader {
  /** By consumer tag. */
  readonly receivers = new Map<string, Receiver>();
  /** By channel. */
  private readonly unfinished: (Unfinished | undefined)[] = [];
  /** The start of a frame that must be whole to be read. */
  private start: Buffer | undefined;
  /** The body frame that is being read, and what is still to come of it, with its end mark. */
  private readonly body = { channel: 0, left: 0 };
  private bytes: Buffer = HEARTBEAT;
  private at = 0;
  /** The last texts that were read, by their length and last byte. Most deliveries repeat them. */
  private readonly texts = new Array<string>(256).fill('');

  /** Returns the frames for amqplib. The chunk is not kept. Throws on bytes that are no frames. */
  read(chunk: Buffer): Buffer {
    const bytes = (this.bytes = this.start ? Buffer.concat([this.start, chunk]) : chunk);
    const passed: Buffer[] = [];
    let at = this.body.left ? this.readBody(0) : 0;
    while (at + FRAME.payloadAt <= bytes.length) {
      const type = bytes[at];
      const channel = bytes.readUInt16BE(at + FRAME.channelAt);
      const end = at + FRAME.overhead + bytes.readUInt32BE(at + FRAME.sizeAt);
      this.at = at + FRAME.payloadAt;
      if (type === FRAME_TYPE.body && this.unfinished[channel]) {
        this.body.channel = channel;
        this.body.left = end - this.at;
        at = this.readBody(this.at);
        continue;
      }
      if (end > bytes.length) break;
      if (bytes[end - 1] !== FRAME.endMark) throw new Error('a frame does not end where it should');
      const isTaken =
        type === FRAME_TYPE.method
          ? this.readMethod(channel)
          : type === FRAME_TYPE.contentHeader && this.readHeader(channel);
      if (!isTaken) passed.push(bytes.subarray(at, end));
      at = end;
    }
    this.start = at < bytes.length ? Buffer.from(bytes.subarray(at)) : undefined;
    return passed.length ? Buffer.concat(passed) : HEARTBEAT;
  }

  private readMethod(channel: number): boolean {
    if (this.uint32() !== METHOD.deliver) return false;
    const consumerTag = this.text();
    const receiver = this.receivers.get(consumerTag);
    if (!receiver) return false;
    const fields = {
      consumerTag,
      deliveryTag: this.uint64(),
      redelivered: this.byte() % 2 === 1,
      exchange: this.text(),
      routingKey: this.text(),
    };
    const message = { fields, properties: undefined, content: undefined } as unknown as ConsumeMessage;
    this.unfinished[channel] = { message, receiver, table: undefined, filled: 0 };
    return true;
  }

  /** After the class, the weight and the size of the body, a flag for each property says whether it follows. */
  private readHeader(channel: number): boolean {
    const unfinished = this.unfinished[channel];
    if (!unfinished) return false;
    this.at += 4;
    const size = this.uint64();
    const flags = 256 * this.byte() + this.byte();
    unfinished.message.properties = {
      contentType: flags & 0x8000 ? this.text() : undefined,
      contentEncoding: flags & 0x4000 ? this.text() : undefined,
      headers: flags & 0x2000 ? this.headers(unfinished) : undefined,
      deliveryMode: flags & 0x1000 ? this.byte() : undefined,
      priority: flags & 0x0800 ? this.byte() : undefined,
      correlationId: flags & 0x0400 ? this.text() : undefined,
      replyTo: flags & 0x0200 ? this.text() : undefined,
      expiration: flags & 0x0100 ? this.text() : undefined,
      messageId: flags & 0x0080 ? this.text() : undefined,
      timestamp: flags & 0x0040 ? this.uint64() : undefined,
      type: flags & 0x0020 ? this.text() : undefined,
      userId: flags & 0x0010 ? this.text() : undefined,
      appId: flags & 0x0008 ? this.text() : undefined,
      clusterId: flags & 0x0004 ? this.text() : undefined,
    };
    unfinished.message.content = Buffer.allocUnsafe(size);
    if (size === 0) this.deliver(channel);
    return true;
  }

  /** Returns where it has stopped: after the frame, or at the end of the bytes. */
  private readBody(at: number): number {
    const { bytes, body } = this;
    const unfinished = this.unfinished[body.channel]!;
    const { content } = unfinished.message;
    const end = Math.min(bytes.length, at + body.left);
    body.left -= end - at;
    unfinished.filled += bytes.copy(content, unfinished.filled, at, body.left ? end : end - 1);
    if (!body.left && unfinished.filled === content.length) this.deliver(body.channel);
    return end;
  }

  private deliver(channel: number): void {
    const { message, receiver, table } = this.unfinished[channel]!;
    this.unfinished[channel] = undefined;
    receiver(message, table);
  }

  /** They are read to any depth, so that a message which is refused for its headers can still be parked with them. */
  private headers(unfinished: Unfinished): Record<string, unknown> {
    const length = this.uint32();
    if (!length) return {};
    unfinished.table = Buffer.from(this.bytes.subarray(this.at, (this.at += length)));
    return plainHeaders(readTable(unfinished.table, Infinity));
  }

  private byte(): number {
    return this.bytes[this.at++];
  }

  private uint32(): number {
    return this.bytes.readUInt32BE((this.at += 4) - 4);
  }

  private uint64(): number {
    return this.uint32() * 2 ** 32 + this.uint32();
  }

  private text(): string {
    const { bytes, texts } = this;
    const length = this.byte();
    const [start, end] = [this.at, (this.at += length)];
    const slot = (31 * length + bytes[end - 1]) % texts.length;
    const known = texts[slot];
    let isKnown = known.length === length;
    for (let at = start; isKnown && at < end; at++)
      isKnown = bytes[at] < 0x80 && bytes[at] === known.charCodeAt(at - start);
    return isKnown ? known : (texts[slot] = bytes.toString('utf8', start, end));
  }
}
