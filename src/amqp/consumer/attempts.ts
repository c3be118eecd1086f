import { createHash } from 'node:crypto';
import type { Delivery } from './delivery';
import type { HeldFailure } from './state';

/** A message that has not come back in this time after it was due has gone to another consumer. */
const FORGET_AFTER_MS = 86_400_000;

/**
 * The attempts of messages that wait for a retry unacked, and so bear no count. After a reconnect or a restart such a
 * message is known by its routing key, id and body. Of twins, the first takes the count.
 */
export class HeldAttempts {
  private readonly digests = new WeakMap<Delivery, string>();
  /** Those from before this channel, whose messages have not come back. */
  private readonly awaited: Set<string>;

  constructor(
    private readonly failures: Record<string, HeldFailure>,
    now: number,
  ) {
    for (const [digest, { due }] of Object.entries(failures)) {
      if (now - due > FORGET_AFTER_MS) delete failures[digest];
    }
    this.awaited = new Set(Object.keys(failures));
  }

  /** Gives a delivery its count again. Returns the time of day of its next attempt, if it had failed. */
  recall(delivery: Delivery): number | undefined {
    if (!this.awaited.size) return undefined;
    const digest = digestOf(delivery);
    if (!this.awaited.delete(digest)) return undefined;
    const { attempts, due } = this.failures[digest];
    this.digests.set(delivery, digest);
    delivery.marks.attempts = attempts;
    return due;
  }

  record(delivery: Delivery, due: number): void {
    const digest = this.digests.get(delivery) ?? digestOf(delivery);
    this.digests.set(delivery, digest);
    this.failures[digest] = { attempts: delivery.marks.attempts, due };
  }

  forget(delivery: Delivery): void {
    const digest = this.digests.get(delivery);
    if (digest) delete this.failures[digest];
  }
}

function digestOf({ message: { fields, properties, content } }: Delivery): string {
  return createHash('sha256')
    .update(`${fields.routingKey}\n${properties.messageId}\n${properties.headers?.['x-stream-offset']}\n`)
    .update(content)
    .digest('base64');
}
