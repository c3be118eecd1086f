/** The copy of a message that waits for a retry or is parked: the headers that it gains, and how it is read back. */
import type { Message, Options } from 'amqplib';
import { copyProperties, type Incoming } from '../incoming';

/** What a copy remembers of its message. */
export interface RetryRecord {
  /** Whether the message is a copy that was made for this queue. */
  isCopy: boolean;
  /** Failures that were put down to the message. */
  attempts: number;
  /** The time of day of the last failure, if that was put down to the service. */
  excusedAt: number | undefined;
  exchange: string;
  routingKey: string;
}

export interface Copy {
  routingKey: string;
  content: Buffer;
  properties: Options.Publish & { headers: Table };
}

type Table = Record<string, unknown>;

const PREFIX = 'x-headroom-';
export const HEADERS = {
  queue: `${PREFIX}queue`,
  reason: `${PREFIX}reason`,
  attempts: `${PREFIX}attempts`,
  excusedAt: `${PREFIX}excused-at`,
  parkedAt: `${PREFIX}parked-at`,
  exchange: `${PREFIX}exchange`,
  routingKey: `${PREFIX}routing-key`,
  /** Picks a retry queue or the parked queue. A headers exchange does not match names that begin with `x-`. */
  route: 'headroom-route',
};

/** A copy must not expire, and the broker refuses another's user id: these travel as headers. */
const MOVED_PROPERTIES = { expiration: `${PREFIX}expiration`, userId: `${PREFIX}user-id` };
/** Before the name of a header that would route the copy, or make the broker drop it as part of a dead-letter cycle. */
const MOVED_HEADER = `${PREFIX}header-`;
const DEATH = /^x-((first|last)-)?death(-|$)/;
/** Set by a queue on each delivery. */
const OF_ONE_DELIVERY = ['x-delivery-count', 'x-acquired-count', 'x-stream-offset'];

export function readMarks({ fields, properties }: Message, queue: string): RetryRecord {
  const headers: Table | undefined = properties.headers;
  if (headers?.[HEADERS.queue] !== queue) {
    return {
      isCopy: false,
      attempts: 0,
      excusedAt: undefined,
      exchange: fields.exchange,
      routingKey: fields.routingKey,
    };
  }
  const text = (name: string, otherwise: string): string =>
    typeof headers[name] === 'string' ? headers[name] : otherwise;
  return {
    isCopy: true,
    attempts: Number(headers[HEADERS.attempts]) || 0,
    excusedAt: Number(headers[HEADERS.excusedAt]) || undefined,
    exchange: text(HEADERS.exchange, fields.exchange),
    routingKey: text(HEADERS.routingKey, fields.routingKey),
  };
}

/** A persistent copy with the same bytes, which bears `marks` and any `more` headers. */
export function copyOf(message: Message, queue: string, marks: RetryRecord, more: Table = {}): Copy {
  const properties = copyProperties(message);
  const headers = (properties.headers ?? {}) as Table;
  for (const name of [...OF_ONE_DELIVERY, ...Object.values(HEADERS)]) delete headers[name];

  for (const name of Object.keys(headers).filter((name) => DEATH.test(name))) {
    if (!marks.isCopy) headers[MOVED_HEADER + name] = headers[name];
    delete headers[name];
  }
  const first = message.properties as unknown as Table;
  if (message.properties.headers?.CC) headers[`${MOVED_HEADER}CC`] = message.properties.headers.CC as unknown;
  for (const [property, name] of Object.entries(MOVED_PROPERTIES)) {
    if (first[property] !== undefined) headers[name] = first[property];
  }

  Object.assign(headers, more, {
    [HEADERS.queue]: queue,
    [HEADERS.attempts]: marks.attempts,
    [HEADERS.exchange]: marks.exchange,
    [HEADERS.routingKey]: marks.routingKey,
    ...(marks.excusedAt && { [HEADERS.excusedAt]: marks.excusedAt }),
  });
  return {
    routingKey: marks.routingKey,
    content: message.content,
    properties: { ...properties, headers, expiration: undefined, persistent: true, mandatory: true },
  };
}

/** Makes a copy look to the flow as its message was first published. */
export function restore({ properties, original }: Incoming): void {
  const marked = properties.headers as Table;
  for (const [property, name] of Object.entries(MOVED_PROPERTIES)) properties[property] = marked[name];
  properties.headers = unmarked(marked);
  original.headers &&= unmarked(original.headers);
}

function unmarked(marked: Table): Table {
  const entries = Object.entries(marked).flatMap(([name, value]): [string, unknown][] => {
    if (name.startsWith(MOVED_HEADER)) return [[name.slice(MOVED_HEADER.length), value]];
    return name.startsWith(PREFIX) || name === HEADERS.route || DEATH.test(name) ? [] : [[name, value]];
  });
  return Object.fromEntries(entries);
}
