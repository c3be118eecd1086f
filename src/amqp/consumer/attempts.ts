import { createHash } from 'node:crypto';
import { DAY_MS } from '../../messages/time';
import type { RabbitDelivery } from './delivery';
import type { QueueState } from './state';

/** A message that has not come back in this time after it was due has gone to another consumer. */
const FORGET_AFTER_MS = DAY_MS;

/**
 * The attempts of messages that wait for a retry unacked, and so carry no count. After a reconnect or a restart such a
 * message is known by its routing key, id and body. Of equal messages, the first takes the count. The rest of its wait is
 * kept only in memory, on the monotonic clock: after a restart it is tried at once.
 */
export class HeldAttempts {
  /** The digests from before this subscription, whose messages have not come back. */
  private awaited = new Set<string>();
  private readonly dueAt = new Map<string, number>();

  constructor(private readonly state: QueueState) {}

  /** The queue has taken back all that was unacked. */
  expectAll(): void {
    for (const [digest, { due }] of Object.entries(this.state.heldFailures)) {
      if (Date.now() - due > FORGET_AFTER_MS) this.forget({ digest });
    }
    this.awaited = new Set(Object.keys(this.state.heldFailures));
  }

  recall(delivery: RabbitDelivery): void {
    if (!this.awaited.size) return;
    const digest = digestOf(delivery);
    if (!this.awaited.delete(digest)) return;
    delivery.digest = digest;
    delivery.attempts = this.state.heldFailures[digest]?.attempts ?? delivery.attempts;
    delivery.waitSeconds = Math.max(0, (this.dueAt.get(digest) ?? 0) - performance.now()) / 1000;
  }

  record(delivery: RabbitDelivery, attempts: number, waitSeconds: number): void {
    const digest = (delivery.digest ??= digestOf(delivery));
    this.state.heldFailures[digest] = { attempts, due: Date.now() + 1000 * waitSeconds };
    this.dueAt.set(digest, performance.now() + 1000 * waitSeconds);
  }

  forget({ digest }: Pick<RabbitDelivery, 'digest'>): void {
    if (!digest) return;
    delete this.state.heldFailures[digest];
    this.dueAt.delete(digest);
  }
}

function digestOf({ message: { routingKey, properties, content }, offset }: RabbitDelivery): string {
  const label = `${routingKey}\n${String(properties.messageId)}\n${offset}\n`;
  return createHash('sha256').update(label).update(content).digest('base64');
}
