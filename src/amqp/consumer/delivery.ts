import type { ConsumeMessage } from 'amqplib';
import type { Delivery, QueueMessage } from '../../work/source';
import { HEADERS, marksOf, originalOf, returnsOf } from './copy';
import type { Receipt } from './subscription';

/** A message from RabbitMQ, as the engine sees it, with what the adapter needs to settle it. */
export class RabbitDelivery implements Delivery {
  readonly message: QueueMessage;
  readonly redelivered: boolean;
  /** A quorum queue has counted a return of it towards the delivery limit. */
  readonly hasReturned: boolean;
  readonly generation: number;
  attempts: number;
  waitSeconds: number | undefined = undefined;
  /** Its place in a stream. */
  offset: number | undefined = undefined;
  /** Under which its attempts are recorded. */
  digest: string | undefined = undefined;

  constructor(
    raw: ConsumeMessage,
    queueName: string,
    readonly receipt: Receipt,
  ) {
    const marks = marksOf(raw, queueName);
    this.message = originalOf(raw, marks);
    this.attempts = (marks && Number(marks[HEADERS.attempts])) || 0;
    this.generation = (marks && Number(marks[HEADERS.generation])) || 0;
    this.hasReturned = returnsOf(raw) > 0;
    this.redelivered = raw.fields.redelivered || marks !== undefined;
  }
}
