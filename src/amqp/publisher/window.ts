/** The messages that have been sent and await the broker's confirm, and whether one more may join them. */
import type { Message } from 'amqplib';
import type { FieldTable } from '../field-table';
import { plainHeaders } from '../headers';
import { bytesOf, type Outgoing } from '../../messages/queue';

/** The most that is sent ahead of the confirms, and so the most that a lost connection can duplicate. */
export const WINDOW = { count: 2000, bytes: 8 * 2 ** 20 };
/** The window starts with one slot, and each confirm adds this many. It has its full size after four round trips. */
const GROWTH = 7;
/** No broker is set to refuse a message this small. */
const SURELY_ACCEPTED_BYTES = 4096;
/** Below any usual size limit. A larger message is trusted only when one of its size has been accepted. */
const SMALL_BYTES = 2 ** 16;

/**
 * The broker refuses a message by closing the channel, without saying which one it was. So a message that it might
 * refuse is sent alone, and after a refusal among several, each of those is.
 */
export class ConfirmWindow<Item extends { outgoing: Outgoing }> {
  /** Oldest first. */
  private readonly items = new Set<Item>();
  private bytes = 0;
  private slots = 1;
  private suspects = 0;
  private isSentAlone = false;
  private acceptedBytes = SURELY_ACCEPTED_BYTES;
  private acceptedUser: string | undefined;

  get size(): number {
    return this.items.size;
  }

  /** Whether this item may be sent now. Without one, whether any may. */
  admits(item?: Item): boolean {
    const { size } = this.items;
    if (!size) return true;
    if (this.suspects > 0 || this.isSentAlone || (item && this.mayBeRefused(item.outgoing))) return false;
    return size < this.slots && this.bytes < WINDOW.bytes;
  }

  add(item: Item): void {
    this.items.add(item);
    this.bytes += item.outgoing.content.length;
    this.isSentAlone = this.mayBeRefused(item.outgoing);
  }

  /** The broker has answered. If it `accepted` the message, it will also accept others of that size and user. */
  remove(item: Item, accepted: boolean): void {
    const { content, properties } = item.outgoing;
    this.items.delete(item);
    this.bytes -= content.length;
    if (this.suspects > 0) this.suspects--;
    if (!accepted) return;
    this.slots = Math.min(WINDOW.count, this.slots + GROWTH);
    this.acceptedBytes = Math.max(this.acceptedBytes, content.length);
    this.acceptedUser = properties.userId ?? this.acceptedUser;
  }

  /** Gives back what is unconfirmed, oldest first, and starts again with one slot. */
  empty({ suspected }: { suspected: boolean }): Item[] {
    const items = [...this.items];
    this.items.clear();
    this.bytes = 0;
    this.slots = 1;
    if (suspected) this.suspects = Math.max(this.suspects, items.length);
    return items;
  }

  /** A returned message has no sequence number. Returns come in order and before the confirm, so it is the oldest match. */
  findReturned({ fields, content, properties }: Message, known: Set<Item>): Item | undefined {
    const headers = JSON.stringify(properties.headers ?? {});
    let sameBody: Item | undefined;
    for (const item of this.items) {
      const { outgoing } = item;
      if (outgoing.routingKey !== fields.routingKey || known.has(item) || !bytesOf(outgoing.content).equals(content))
        continue;
      if (JSON.stringify(plainHeaders((outgoing.properties.headers ?? {}) as FieldTable)) === headers) return item;
      sameBody ??= item;
    }
    return sameBody;
  }

  private mayBeRefused({ content, properties: { userId } }: Outgoing): boolean {
    // Small messages may be 50 % larger than the largest so far. Otherwise each growing message would be sent alone.
    const trustedBytes = Math.max(this.acceptedBytes, Math.min(1.5 * this.acceptedBytes, SMALL_BYTES));
    return content.length > trustedBytes || (userId !== undefined && userId !== this.acceptedUser);
  }
}
