/** The copy of a message that waits for a retry or is parked: the headers that it gains, and how it is read back. */
import type { Message, Options } from 'amqplib';
import type { QueueMessage } from '../../work/source';
import { ROUTING_HEADERS } from '../headers';
import { exactMessage } from '../incoming';

type Table = Record<string, unknown>;

export interface Copy {
  routingKey: string;
  content: Buffer;
  properties: Options.Publish;
}

const PREFIX = 'x-headroom-';
export const HEADERS = {
  queue: `${PREFIX}queue`,
  attempts: `${PREFIX}attempts`,
  exchange: `${PREFIX}exchange`,
  routingKey: `${PREFIX}routing-key`,
  id: `${PREFIX}id`,
  reason: `${PREFIX}reason`,
  answer: `${PREFIX}answer`,
  parkedAt: `${PREFIX}parked-at`,
  dueAt: `${PREFIX}due-at`,
  /** The copy has come back to its queue only to be rejected there. */
  rejected: `${PREFIX}rejected`,
  /** See `RedeliveryOrder`. */
  generation: `${PREFIX}generation`,
};
/** On the copies that 0.2.0 made. */
const ROUTE_HEADER = 'headroom-route';

/** A copy must not expire, and the broker refuses the id of another user, so these properties are kept as headers. */
const MOVED_PROPERTIES = { expiration: `${PREFIX}expiration`, userId: `${PREFIX}user-id` };
/** Before the name of a header that would route the copy, or make the broker drop it as part of a dead-letter cycle. */
const MOVED_HEADER = `${PREFIX}header-`;
const DEATH = /^x-((first|last)-)?death(-|$)/;
/** Set by a queue on each delivery. */
const OF_ONE_DELIVERY = ['x-delivery-count', 'x-acquired-count', 'x-stream-offset'];

/** A persistent copy with the same bytes, made for `queue`, which carries the `attempts` and any `more` headers. */
export function copyOf(message: QueueMessage, queue: string, attempts: number, more: Table = {}): Copy {
  const { content, exchange, routingKey, properties } = message;
  const kept = Object.entries((properties.headers ?? {}) as Table)
    .filter(([name]) => !OF_ONE_DELIVERY.includes(name) && !name.startsWith(PREFIX))
    .map(([name, value]) => [DEATH.test(name) || ROUTING_HEADERS.includes(name) ? MOVED_HEADER + name : name, value]);
  const headers: Table = {
    ...(Object.fromEntries(kept) as Table),
    ...more,
    [MOVED_PROPERTIES.expiration]: properties.expiration,
    [MOVED_PROPERTIES.userId]: properties.userId,
    [HEADERS.queue]: queue,
    [HEADERS.attempts]: attempts,
    [HEADERS.exchange]: exchange,
    [HEADERS.routingKey]: routingKey,
  };
  const own = { headers, expiration: undefined, userId: undefined, persistent: true, mandatory: true };
  return { routingKey, content, properties: { ...properties, ...own } };
}

/** The headers of a copy that was made for this queue, as amqplib reads them. Any other message has none. */
export function marksOf({ properties }: Message, queue: string): Table | undefined {
  return properties.headers?.[HEADERS.queue] === queue ? properties.headers : undefined;
}

/** The message as it was first published, whether or not it is a copy with these `marks`. */
export function originalOf(raw: Message, marks: Table | undefined): QueueMessage {
  const message = exactMessage(raw);
  if (!marks) return message;
  const headers = Object.entries(message.properties.headers as Table).flatMap(([name, value]) => {
    if (name.startsWith(MOVED_HEADER)) return [[name.slice(MOVED_HEADER.length), value]];
    return name.startsWith(PREFIX) || name === ROUTE_HEADER || DEATH.test(name) ? [] : [[name, value]];
  });
  return {
    ...message,
    exchange: textIn(marks, HEADERS.exchange) ?? message.exchange,
    routingKey: textIn(marks, HEADERS.routingKey) ?? message.routingKey,
    properties: {
      ...message.properties,
      headers: Object.fromEntries(headers) as Table,
      expiration: textIn(marks, MOVED_PROPERTIES.expiration),
      userId: textIn(marks, MOVED_PROPERTIES.userId),
    },
  };
}

export function textIn(marks: Table | undefined, name: string): string | undefined {
  const value = marks?.[name];
  return typeof value === 'string' ? value : undefined;
}

/** How often a quorum queue has taken the message back, towards its delivery limit. */
export function returnsOf({ fields, properties }: Message): number {
  return fields.redelivered ? Number(properties.headers?.['x-delivery-count']) || 0 : 0;
}
