import type { ConsumeMessage } from 'amqplib';
import type { BodyFormat } from '../incoming';
import type { Claim } from './claim';
import { readMarks, type RetryRecord } from './copy';

/** A message from the broker, from its arrival until it is settled there. It may go through the flow several times. */
export class Delivery {
  /** The message's history, and its address and properties as they were first published. */
  readonly marks: RetryRecord;
  /** The value of `orderBy`. */
  key: string | undefined;
  redelivered: boolean;
  /** While it is in the flow. */
  claim: Claim | undefined;
  releasedAt = 0;
  /** The deliveries in the flow at its release, itself included. */
  concurrency = 0;
  /** The time of day of a retry that it was waiting for when the last channel went. */
  dueAt: number | undefined;
  /** Set when its payload is of no use to Catch. */
  reportAs: BodyFormat | undefined;

  constructor(
    readonly message: ConsumeMessage,
    queue: string,
  ) {
    this.marks = readMarks(message, queue);
    this.redelivered = message.fields.redelivered || this.hasFailed;
  }

  /** How often a quorum queue has taken it back, towards its delivery limit. */
  get returns(): number {
    const { fields, properties } = this.message;
    return fields.redelivered ? Number(properties.headers?.['x-delivery-count']) || 0 : 0;
  }

  /** The start of its ack timeout. */
  get aliveAt(): number {
    return Math.max(this.releasedAt, this.claim?.aliveAt ?? 0);
  }

  get hasFailed(): boolean {
    return this.marks.attempts > 0 || this.marks.excusedAt !== undefined;
  }
}
