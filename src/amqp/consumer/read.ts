/** From a delivery to the message that the flow gets. */
import { readMessage, type BodyFormat, type Incoming } from '../incoming';
import type { DeliveryMessage } from '../types';
import { newToken } from './claim';
import { restore } from './copy';
import type { Delivery } from './delivery';

export interface Reader {
  read: (msg: DeliveryMessage) => void;
  /** The body is not what it should be. */
  unreadable(error: unknown): void;
}

/** Calls one of the reader's methods: at once, or for a compressed body before the returned promise resolves. */
export function readDelivery(delivery: Delivery, format: BodyFormat, reader: Reader): void | Promise<void> {
  let incoming: Incoming | Promise<Incoming>;
  try {
    incoming = readMessage(delivery.message, format);
  } catch (error) {
    return reader.unreadable(error);
  }
  if (!(incoming instanceof Promise)) return reader.read(messageOf(delivery, incoming));
  return incoming.then(
    (inflated) => reader.read(messageOf(delivery, inflated)),
    (error) => reader.unreadable(error),
  );
}

/** Gives the message with its payload if that can be read, and else with its bytes. */
export function readLeniently(delivery: Delivery, format: BodyFormat, read: Reader['read']): void | Promise<void> {
  const asBytes: Reader = {
    read,
    // Even its headers are too much for a flow.
    unreadable: () => read(messageOf(delivery, { payload: delivery.message.content, properties: {}, original: {} })),
  };
  return readDelivery(delivery, format, { read, unreadable: () => void readDelivery(delivery, 'buffer', asBytes) });
}

function messageOf({ marks, redelivered, claim }: Delivery, incoming: Incoming): DeliveryMessage {
  const { payload, properties, original } = incoming;
  if (marks.isCopy && properties.headers) restore(incoming);
  const token = claim?.token ?? newToken();
  return {
    payload,
    topic: marks.routingKey,
    amqp: { token, redelivered, attempt: marks.attempts + 1, exchange: marks.exchange, properties, original },
  };
}
