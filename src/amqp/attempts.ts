import { createHash } from 'node:crypto';
import type { Message } from 'amqplib';

const REMEMBERED = 10_000;

/**
 * Counts how often a consumer has tried a message, since a classic queue does not. A message that comes back is known by
 * its routing key, id and body. Twins each take one of the counts left under their common key.
 */
export class Attempts {
  private readonly requeued = new Map<string, number[]>();

  /** The number of the attempt that begins with this delivery. */
  begin(message: Message): number {
    if (!message.fields.redelivered || !this.requeued.size) return 1;
    const key = keyOf(message);
    const counts = this.requeued.get(key);
    if (counts?.length === 1) this.requeued.delete(key);
    return (counts?.pop() ?? 0) + 1;
  }

  failed(message: Message, attempt: number): void {
    const key = keyOf(message);
    this.requeued.set(key, [...(this.requeued.get(key) ?? []).slice(-100), attempt]);
    // A requeued message may go to another consumer and never return.
    const [oldest] = this.requeued.keys();
    if (this.requeued.size > REMEMBERED) this.requeued.delete(oldest);
  }
}

function keyOf({ fields, properties, content }: Message): string {
  return createHash('sha256')
    .update(`${fields.routingKey}\n${properties.messageId}\n`)
    .update(content)
    .digest('base64');
}
