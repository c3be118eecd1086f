/** The number of messages that wait in a queue, asked over AMQP, where it is up to date. */
import type { Channel, ChannelModel } from 'amqplib';
import { reasonOf } from '../../values';
import type { Broker } from '../broker';
import { Connection } from '../connection';
import { ACCESS_REFUSED, brokerWords, NOT_FOUND, type AmqpError } from '../errors';
import { waitAtMost } from '../wait';

/** How long the broker may take to answer, or to accept the first connection. */
const ANSWER_MS = 3000;
/** A quorum queue whose nodes have come back may read as empty for a moment. */
const RECOVERY_MS = 15_000;
/** The codes with which a healthy queue refuses a `basic.get`: no permission, a single active consumer, or a stream. */
const RESOURCE_LOCKED = 405;
const NOT_IMPLEMENTED = 540;
const REFUSALS_OF_GET: unknown[] = [ACCESS_REFUSED, RESOURCE_LOCKED, NOT_IMPLEMENTED];

export class QueueDepth {
  private readonly connection: Connection;
  private readonly firstAttempt: Promise<void>;
  private model: ChannelModel | undefined;
  private channel: Promise<Channel> | undefined;
  private outage = 'connecting';
  /** The queue has shown that its count of no messages and no consumers is true. */
  private confirmedEmpty = false;
  private refusesGet = false;
  private lastCount = 0;
  private lastUnknownAt = -Infinity;
  private asking: Promise<number | string> | undefined;

  /** `onOutage` is called once each time the broker is lost. */
  constructor(
    broker: Broker,
    private readonly queue: string,
    onOutage: (error: Error) => void,
  ) {
    let attempted: () => void;
    this.firstAttempt = new Promise((resolve) => (attempted = resolve));
    this.connection = new Connection(broker, `Node-RED queue monitor of ${queue}`, {
      open: (model) => {
        [this.model, this.channel] = [model, undefined];
        return Promise.resolve(attempted());
      },
      lost: (error, isFirst) => {
        [this.model, this.outage, this.confirmedEmpty] = [undefined, error.message, false];
        attempted();
        if (isFirst) onOutage(error);
      },
    });
  }

  /** The count, or the reason why there is none. Callers share one request to the broker while it is under way. */
  async read(): Promise<number | string> {
    let answer: number | string = `Check the broker and its cluster: "${this.queue}" does not answer`;
    this.asking ??= this.ask().finally(() => (this.asking = undefined));
    await waitAtMost(
      this.asking.then((result) => (answer = result)),
      ANSWER_MS,
    );
    return this.unlessRecovering(answer);
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  /** A queue that held messages before an outage is not believed to be empty just after it. */
  private unlessRecovering(answer: number | string): number | string {
    if (typeof answer === 'string') {
      this.lastUnknownAt = performance.now();
      return answer;
    }
    if (answer === 0 && this.lastCount > 0 && performance.now() - this.lastUnknownAt < RECOVERY_MS) {
      this.confirmedEmpty = false;
      return `waiting for "${this.queue}" to recover`;
    }
    return (this.lastCount = answer);
  }

  private async ask(): Promise<number | string> {
    await this.firstAttempt;
    if (!this.model) return this.outage;
    try {
      const channel = await (this.channel ??= this.model.createChannel().then((made) => made.on('error', () => {})));
      const { messageCount, consumerCount } = await channel.checkQueue(this.queue);
      if (messageCount || consumerCount) this.confirmedEmpty = false;
      else if (!this.confirmedEmpty) return await this.confirmEmpty(channel);
      return messageCount;
    } catch (error) {
      this.channel = undefined;
      const { code } = error as AmqpError;
      if (code === NOT_FOUND) return `Check Queue, or start a worker to declare it: ${brokerWords(error as AmqpError)}`;
      return `Check the broker and its cluster: "${this.queue}" does not answer (${reasonOf(error)})`;
    }
  }

  /**
   * A quorum queue with no leader reports no messages and no consumers, as an empty one does. Asked for a message, only
   * the empty one says that it has none.
   */
  private async confirmEmpty(channel: Channel): Promise<number | string> {
    try {
      const message = !this.refusesGet && (await channel.get(this.queue));
      if (message) {
        channel.nack(message);
        return message.fields.messageCount + 1;
      }
    } catch (error) {
      this.channel = undefined;
      this.refusesGet = REFUSALS_OF_GET.includes((error as AmqpError).code);
      if (!this.refusesGet) return `Check the cluster: "${this.queue}" has no leader, so its backlog is unknown`;
    }
    this.confirmedEmpty = true;
    return 0;
  }
}
