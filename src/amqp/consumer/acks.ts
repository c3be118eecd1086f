import type { Channel, ConsumeMessage } from 'amqplib';
import { ChurnMap } from './churn-map';

/** How a message leaves its queue. */
export type Outcome = 'ack' | 'reject';

/** The unacked messages of one channel, and the settlements that wait to be sent together. */
export class Acks {
  /** With the time of arrival, oldest first. */
  readonly unsettled = new ChurnMap<ConsumeMessage, number>();
  /** The size of their bodies. */
  bytes = 0;
  private acked: ConsumeMessage[] = [];
  private rejected: ConsumeMessage[] = [];

  constructor(private readonly channel: Channel) {}

  get unsent(): number {
    return this.acked.length + this.rejected.length;
  }

  unsettledOf(consumerTag: string): number {
    return [...this.unsettled.keys()].filter(({ fields }) => fields.consumerTag === consumerTag).length;
  }

  received(message: ConsumeMessage, now: number): void {
    this.unsettled.set(message, now);
    this.bytes += message.content.length;
  }

  settle(message: ConsumeMessage, outcome: Outcome): void {
    this.unsettled.delete(message);
    this.bytes -= message.content.length;
    (outcome === 'ack' ? this.acked : this.rejected).push(message);
  }

  /**
   * Sends the settlements, except those of consumers that `mustWait`, and returns how many. One frame acks all that came
   * before the oldest message that stays unacked; those after it go singly.
   */
  send(mustWait: (consumerTag: string) => boolean): number {
    const { channel, acked, rejected, unsent } = this;
    const [oldest] = this.unsettled.keys();
    let oldestTag = oldest?.fields.deliveryTag ?? Infinity;
    const waits = ({ fields }: ConsumeMessage): boolean => mustWait(fields.consumerTag);
    this.acked = acked.filter(waits);
    this.rejected = rejected.filter(waits);
    for (const { fields } of [...this.acked, ...this.rejected]) oldestTag = Math.min(oldestTag, fields.deliveryTag);

    for (const message of rejected) if (!waits(message)) channel.reject(message, false);
    let upTo: ConsumeMessage | undefined;
    for (const message of acked) {
      const tag = message.fields.deliveryTag;
      if (tag < oldestTag) upTo = upTo && upTo.fields.deliveryTag > tag ? upTo : message;
      else if (!waits(message)) channel.ack(message);
    }
    if (upTo) channel.ack(upTo, true);
    return unsent - this.unsent;
  }
}
