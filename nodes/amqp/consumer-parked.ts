/** Lets an operator deal with parked messages, from the sidebar and by message. */
import { detailsOf, editParked, summaryOf, textOf, type Summary } from '../../src/amqp/flow/operator';
import type { BodyFormat } from '../../src/amqp/incoming';
import type { Message } from '../../src/messages';
import { clamp, describe, isRecord, parseNumber } from '../../src/values';
import type { Progress } from '../../src/work/engine';
import type { FailedMessage, Source } from '../../src/work/source';
import type { Host } from '../kit/define';

export interface ParkedView {
  queue: string;
  format: BodyFormat;
  /** The consumer's progress, or why it is not connected. */
  condition(): Progress | string;
  /** The messages that wait in the consumer for their next attempt. */
  delayed(): FailedMessage[];
  /** How many messages this node has parked. */
  parkedTotal(): number;
}

export interface ParkedOperations {
  unpark(): Promise<{ moved: number }>;
  /** Carries out `msg.parked`, and gives the answer for the third output. */
  answer(msg: Message): Promise<Message>;
}

const LIST_LENGTH = { default: 50, max: 1000 };
const PAST_TENSE = { edit: 'Edited', retry: 'Retried', delete: 'Deleted' };

export function offerParked(source: Source, view: ParkedView, host: Host): ParkedOperations {
  const { parked } = source;
  const { queue, format } = view;
  let changes = 0;

  const change = async (action: keyof typeof PAST_TENSE, id: string, payload?: unknown): Promise<void> => {
    await (action === 'edit' ? editParked(parked, id, payload, format) : parked[action](id));
    changes++;
    host.log(`${PAST_TENSE[action]} the parked message ${id} of ${queue}`);
  };
  const unpark = async (): Promise<{ moved: number }> => {
    const moved = await parked.retryAll();
    changes++;
    host.log(`Retrying ${moved} parked messages of ${queue}`);
    return { moved };
  };

  host.query('parked', async ({ limit }) => {
    const condition = view.condition();
    if (typeof condition === 'string') return { queue, problem: condition };
    const length = lengthOf(limit);
    const messages = length ? await summaries(await parked.list(length)) : [];
    const waiting = [...view.delayed(), ...(await source.retrying(LIST_LENGTH.default))].slice(0, LIST_LENGTH.default);
    const retrying = { count: condition.retrying + condition.held, messages: await summaries(waiting) };
    const count = Math.max(messages.length, (await source.counts()).parked);
    return { queue, count, revision: changes + view.parkedTotal(), messages, retrying };
  });
  host.query('parked-message', async ({ id }) => {
    const found = await parked.read(idOf(id, 'id'));
    const [{ details }, text] = [await detailsOf(found, 'buffer'), await textOf(found.message)];
    return { ...details, text, base64: text === undefined ? found.message.content.toString('base64') : undefined };
  });
  host.action('unpark', unpark);
  host.action('retry-parked', ({ id }) => change('retry', idOf(id, 'id')));
  host.action('delete-parked', ({ id }) => change('delete', idOf(id, 'id')));
  host.action('edit-parked', ({ id, text, base64 }) => {
    return change('edit', idOf(id, 'id'), typeof base64 === 'string' ? Buffer.from(base64, 'base64') : text);
  });

  const answer = async (msg: Message): Promise<Message> => {
    const { action, id, limit } = isRecord(msg.parked) ? msg.parked : ({} as Record<string, unknown>);
    if (action === 'list') return { ...msg, payload: await summaries(await parked.list(Math.max(1, lengthOf(limit)))) };
    if (action === 'read') {
      const { details, payload } = await detailsOf(await parked.read(idOf(id, 'msg.parked.id')), format);
      return { ...msg, payload, parked: { action, ...details } };
    }
    if (action !== 'edit' && action !== 'retry' && action !== 'delete') {
      throw new Error(`msg.parked.action must be list, read, edit, retry or delete, but is ${describe(action)}`);
    }
    await change(action, idOf(id, 'msg.parked.id'), msg.payload);
    return msg;
  };
  return { unpark, answer };
}

/** One at a time, since each may inflate a large body. */
async function summaries(messages: FailedMessage[]): Promise<Summary[]> {
  const all: Summary[] = [];
  for (const message of messages) all.push(await summaryOf(message));
  return all;
}

function lengthOf(limit: unknown): number {
  return clamp(parseNumber(limit) ?? LIST_LENGTH.default, 0, LIST_LENGTH.max);
}

function idOf(id: unknown, where: string): string {
  if (typeof id !== 'string' || !id)
    throw new Error(`${where} must be the id of a parked message, but is ${describe(id)}`);
  return id;
}
