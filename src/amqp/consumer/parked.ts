import { createHash, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Channel, Message } from 'amqplib';
import { shorten } from '../../values';
import { MAX_LISTED_BYTES, type FailedMessage, type ParkedMessages } from '../../work/source';
import { ERROR_HEADER } from '../../messages/queue';
import { captureHeaders } from '../wire';
import { ifFound, onChannel } from './channels';
import type { Copier } from './copier';
import { copyOf, HEADERS, marksOf, originalOf, returnsOf, textIn } from './copy';
import { OWN_PREFIX, type SideQueues } from './side-queues';

/** What to do with a parked message. A promise means that it leaves the queue once that has resolved. */
type Visit = (parked: FailedMessage, stop: () => void) => Promise<unknown> | undefined;

/** All headers must fit into one frame. */
export const MAX_REASON_LENGTH = 300;
/** Copies under way at once, which bounds the memory of a move. */
const BATCH = { messages: 200, bytes: 32 * 2 ** 20 };
/**
 * Each look returns the messages, which counts towards a delivery limit that a policy may have set. A message that has
 * returned this often is exchanged for a copy. Only a policy for all queues matches our own names, and its limit is seldom low.
 */
const MAX_RETURNS = { usersName: 1, ownName: 3 };
/** A quorum queue counts the messages that it has taken back only a moment later. */
const RECOUNT = { tries: 40, gapMs: 25 };

/** AMQP cannot address one message. So messages are taken from the head, unacked, and the others are given back. */
export class RabbitParked implements ParkedMessages {
  constructor(
    private readonly sideQueues: SideQueues,
    private readonly copier: Copier,
  ) {}

  add({
    id,
    message,
    attempts,
    reason,
    answer,
    timestamp,
  }: Omit<FailedMessage, 'id'> & { id?: string }): Promise<void> {
    const more = {
      [HEADERS.id]: id ?? randomUUID(),
      [HEADERS.reason]: shorten(reason, MAX_REASON_LENGTH),
      [HEADERS.answer]: answer,
      [HEADERS.parkedAt]: timestamp,
    };
    return this.sideQueues.park(copyOf(message, this.sideQueues.queueName, attempts, more));
  }

  /** Takes a message from the due queue. If RabbitMQ has dead-lettered it out of the parked queue, it is parked again. */
  parkAgain(raw: Message): Promise<void> | undefined {
    const { sideQueues } = this;
    const [death] = raw.properties.headers?.['x-death'] ?? [];
    if (typeof death?.queue !== 'string') return undefined;
    sideQueues.noteDeadLetter(death.queue, death.reason);
    if (!death.queue.endsWith('.parked')) return undefined;
    // Somebody who rejects a parked message wants it to be dropped.
    return death.reason === 'rejected' ? Promise.resolve() : this.add(failedMessageOf(raw, sideQueues.queueName));
  }

  /** Tells the caller of a parked request at once. The message is safe whether or not that works. */
  async answerCaller({ message: { properties }, reason }: Pick<FailedMessage, 'message' | 'reason'>): Promise<void> {
    const { replyTo, correlationId } = properties as Record<string, string | undefined>;
    if (!replyTo) return;
    const text = shorten(reason, MAX_REASON_LENGTH);
    const reply = { correlationId, contentType: 'text/plain', headers: { [ERROR_HEADER]: text } };
    const send = (channel: Channel): Promise<boolean> =>
      Promise.resolve(channel.sendToQueue(replyTo, Buffer.from(text), reply));
    await this.copier
      .model()
      .then((model) => onChannel(model, send))
      .catch(() => {});
  }

  async list(limit: number): Promise<FailedMessage[]> {
    const listed: FailedMessage[] = [];
    let bytes = 0;
    await this.walk((parked, stop) => {
      bytes += parked.message.content.length;
      if (listed.push(parked) >= limit || bytes >= MAX_LISTED_BYTES) stop();
      return undefined;
    });
    return listed;
  }

  read(id: string): Promise<FailedMessage> {
    return this.withOne(id, () => undefined);
  }

  async edit(id: string, change: Parameters<ParkedMessages['edit']>[1]): Promise<void> {
    await this.withOne(id, (parked) => this.add({ ...parked, message: { ...parked.message, ...change } }));
  }

  async retry(id: string): Promise<void> {
    await this.withOne(id, (parked) => this.makeDue(parked));
  }

  async retryAll(): Promise<number> {
    let moved = 0;
    await this.walk((parked) => this.makeDue(parked).then(() => moved++));
    return moved;
  }

  async delete(id: string): Promise<void> {
    await this.withOne(id, () => Promise.resolve());
  }

  private makeDue({ message }: FailedMessage): Promise<void> {
    return this.sideQueues.add('due', copyOf(message, this.sideQueues.queueName, 0));
  }

  private async withOne(id: string, act: (parked: FailedMessage) => ReturnType<Visit>): Promise<FailedMessage> {
    let found: FailedMessage | undefined;
    await this.walk((parked, stop) => {
      if (parked.id !== id) return undefined;
      stop();
      return act((found = parked));
    });
    if (!found) throw new Error(`no message with the id "${shorten(id, 50)}" is parked`);
    return found;
  }

  /** Visits the messages that are parked at present, oldest first, until a visit calls `stop`. */
  private async walk(visit: Visit): Promise<void> {
    const { sideQueues } = this;
    const model = await this.copier.model();
    await sideQueues.refresh(model, !sideQueues.names('parked').length);
    let stopped = false;
    const stop = (): void => void (stopped = true);

    const walkQueue = async (channel: Channel, queue: string): Promise<void> => {
      const { messageCount } = await channel.checkQueue(queue);
      const batch = { moves: [] as Promise<void>[], bytes: 0 };
      let remaining = messageCount;
      const finishBatch = async (): Promise<void> => {
        const moves = batch.moves.splice(0);
        batch.bytes = 0;
        await Promise.allSettled(moves);
        await Promise.all(moves);
      };
      for (let taken = 0; taken < messageCount && !stopped; taken++) {
        // Parked messages have no time to live. The subscription of `getFromExpiring` would take one that is given back.
        const raw = await channel.get(queue);
        if (!raw) break;
        captureHeaders(model, raw);
        const parked = failedMessageOf(raw, sideQueues.queueName);
        const isNearLimit =
          returnsOf(raw) >= (queue.startsWith(OWN_PREFIX) ? MAX_RETURNS.ownName : MAX_RETURNS.usersName);
        const move = visit(parked, stop) ?? (isNearLimit ? this.add(parked) : undefined);
        if (!move) continue;
        remaining--;
        const moved = move.then(() => {
          channel.ack(raw);
          sideQueues.adjust(queue, -1);
        });
        // Its failure is thrown when the batch is finished.
        moved.catch(() => {});
        batch.bytes += raw.content.length;
        if (batch.moves.push(moved) >= BATCH.messages || batch.bytes >= BATCH.bytes) await finishBatch();
      }
      await finishBatch();
      channel.nackAll(true);
      for (
        let tries = 0;
        tries < RECOUNT.tries && (await channel.checkQueue(queue)).messageCount < remaining;
        tries++
      ) {
        await sleep(RECOUNT.gapMs);
      }
    };

    await sideQueues.inTurn(async () => {
      for (const queue of sideQueues.names('parked')) {
        if (!stopped) await ifFound(model, (channel) => walkQueue(channel, queue));
      }
    });
  }
}

/** A message that 0.2.0 or somebody else has parked has no id, and is known by its time and its body. */
export function failedMessageOf(raw: Message, queueName: string): FailedMessage {
  const marks = marksOf(raw, queueName);
  const timestamp = Number(marks?.[HEADERS.parkedAt] ?? marks?.[HEADERS.dueAt]) || undefined;
  const digest = (): string =>
    createHash('sha256').update(`${timestamp}\n`).update(raw.content).digest('hex').slice(0, 32);
  return {
    id: textIn(marks, HEADERS.id) ?? digest(),
    message: originalOf(raw, marks),
    attempts: Number(marks?.[HEADERS.attempts]) || 0,
    reason: textIn(marks, HEADERS.reason) ?? '',
    answer: textIn(marks, HEADERS.answer),
    timestamp,
  };
}
