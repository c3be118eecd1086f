/** The interface between the work engine and a queue. RabbitMQ and the local queue each implement `Source`. */

/** A message as it was first published. */
export interface QueueMessage {
  content: Buffer;
  exchange: string;
  routingKey: string;
  /** Such as `contentType` and `headers`, in the form in which a publisher encodes them. The engine reads none. */
  properties: Record<string, unknown>;
  /** Set if the source could not read the message exactly. Says why. */
  defect?: string;
}

/** Why a message is not done yet. The source keeps it with the message. */
export interface Failure {
  /** The attempts that the message has used so far. */
  attempts: number;
  reason: string;
  /** The start of the answer that the failed call got, if it got one. */
  answer?: string;
}

/** A message that a source has handed out. The engine settles it by giving the same object back, once. */
export interface Delivery {
  readonly message: QueueMessage;
  /** The attempts of its last `Failure`, or 0. */
  readonly attempts: number;
  /** It may have been handed out before. */
  readonly redelivered: boolean;
  /** The seconds that are left of the wait that was given to `recordAttempts`, if the source remembers them. */
  readonly waitSeconds?: number;
}

/** A source never calls its listener from inside one of its own methods. */
export interface SourceListener {
  /** Comes before the first delivery, and again after each `disconnected`. */
  connected(): void;
  /** The queue has taken back all unsettled deliveries, or cannot be reached. The source keeps trying by itself. */
  disconnected(error: Error): void;
  /** The source needs all its deliveries back. Resolves when the work in flight has ended. `connected` follows. */
  recall(): Promise<void>;
  /** Deliveries come in the order of the queue. */
  received(delivery: Delivery): void;
}

export interface Counts {
  /** Messages that wait in the queue and have not been handed out. */
  ready: number;
  retrying: number;
  parked: number;
}

/** A message that is parked, or waits for a retry. */
export interface FailedMessage extends Failure {
  id: string;
  message: QueueMessage;
  /** When it was parked, or when its retry is due, in milliseconds since 1970. */
  timestamp: number | undefined;
}

/** What an operator can do with the parked messages. A method that takes an id rejects if no such message is parked. */
export interface ParkedMessages {
  /** At most `limit` messages. The list ends early once it holds `MAX_LISTED_BYTES`. */
  list(limit: number): Promise<FailedMessage[]>;
  read(id: string): Promise<FailedMessage>;
  /** Replaces the body and the properties. The message stays parked under the same id. */
  edit(id: string, change: Pick<QueueMessage, 'content' | 'properties'>): Promise<void>;
  /** The message is delivered again, with no attempts used. */
  retry(id: string): Promise<void>;
  /** Retries those that are parked at present, and returns their number. No limit of the queue may drop one. */
  retryAll(): Promise<number>;
  delete(id: string): Promise<void>;
}

export const MAX_LISTED_BYTES = 32 * 2 ** 20;

/** One consumer's use of one queue. Only deliveries need a subscription. */
export interface Source {
  subscribe(listener: SourceListener): void;
  /** Ends the subscription, which may be made again. The queue takes back what is unsettled, in its old order. */
  unsubscribe(): Promise<void>;
  /** The most deliveries that may be unsettled at once. It is set before `subscribe`, and changes often. 0 takes none. */
  setWindow(count: number): void;

  ack(delivery: Delivery): void;
  /** The user chose to drop the message. */
  reject(delivery: Delivery): void;
  /**
   * Settles the delivery, and delivers the message again after about `seconds`, with `failure.attempts`. That number is
   * unchanged when the message only waits for its key's quota. If the promise rejects, the delivery is still unsettled.
   * This method and `park` also take a delivery that was acked and failed after that. They store its message again.
   */
  retryAfter(delivery: Delivery, seconds: number, failure: Failure): Promise<void>;
  /** Settles the delivery, and keeps the message for an operator. If the promise rejects, it is still unsettled. */
  park(delivery: Delivery, failure: Failure): Promise<void>;
  /** The delivery stays unsettled, to keep its place. Should the queue take it back, it returns with these attempts. */
  recordAttempts(delivery: Delivery, attempts: number, waitSeconds: number): void;
  /** The queue has no place for a message to return to, so `retryAfter` must not be called. */
  readonly retriesInPlace?: boolean;

  /** Called about twice a second while connected. */
  counts(): Promise<Counts>;
  /** The next messages that are due for a retry, within the bounds of `ParkedMessages.list`. Empty if they cannot be seen. */
  retrying(limit: number): Promise<FailedMessage[]>;
  readonly parked: ParkedMessages;

  /** Unsubscribes, and resolves when all that was settled is safe. */
  close(): Promise<void>;
}
