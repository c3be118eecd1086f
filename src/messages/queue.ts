/** A message on its way to a queue, on RabbitMQ or on this machine. */
import type { Options } from 'amqplib';

/** Text stays text until it is sent, because buffers that wait for a confirm cause full garbage collections. */
export type Content = Buffer | string;

export interface Outgoing {
  routingKey: string;
  content: Content;
  properties: Options.Publish;
}

/** The pseudo-queue of RabbitMQ's direct reply-to. Each reply address begins with this name. */
export const DIRECT_REPLY_TO = 'amq.rabbitmq.reply-to';

/** A reply with this header says that the request was parked, and why. */
export const ERROR_HEADER = 'x-headroom-error';

export function bytesOf(content: Content): Buffer {
  return typeof content === 'string' ? Buffer.from(content) : content;
}
