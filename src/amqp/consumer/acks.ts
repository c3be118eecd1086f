import type { Channel, ConsumeMessage } from 'amqplib';
import { ChurnMap } from './churn-map';

/** How a message leaves its queue. */
export type Outcome = 'ack' | 'reject';

/** All of a message that its settlement needs. The body can be collected while that waits. */
type Receipt = Pick<ConsumeMessage, 'fields'>;

/** The unacked messages of one channel, and the settlements that wait to be sent together. */
export class Acks {
  /** With the time of arrival, oldest first. */
  readonly unsettled = new ChurnMap<ConsumeMessage, number>();
  /** The size of their bodies. */
  bytes = 0;
  private acked: Receipt[] = [];
  private rejected: Receipt[] = [];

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
    (outcome === 'ack' ? this.acked : this.rejected).push({ fields: message.fields });
  }

  /**
   * Sends the settlements, except those of consumers that `mustWait`, and returns how many. One frame acks all that came
   * before the oldest message that stays unacked; those after it go singly.
   */
  send(mustWait: (consumerTag: string) => boolean): number {
    const { channel, acked, rejected, unsent } = this;
    const [oldest] = this.unsettled.keys();
    let oldestTag = oldest?.fields.deliveryTag ?? Infinity;
    const waits = ({ fields }: Receipt): boolean => mustWait(fields.consumerTag);
    this.acked = acked.filter(waits);
    this.rejected = rejected.filter(waits);
    for (const { fields } of [...this.acked, ...this.rejected]) oldestTag = Math.min(oldestTag, fields.deliveryTag);

    for (const receipt of rejected) if (!waits(receipt)) channel.reject(receipt as ConsumeMessage, false);
    let upTo: Receipt | undefined;
    for (const receipt of acked) {
      const tag = receipt.fields.deliveryTag;
      if (tag < oldestTag) upTo = upTo && upTo.fields.deliveryTag > tag ? upTo : receipt;
      else if (!waits(receipt)) channel.ack(receipt as ConsumeMessage);
    }
    if (upTo) channel.ack(upTo as ConsumeMessage, true);
    return unsent - this.unsent;
  }
}
