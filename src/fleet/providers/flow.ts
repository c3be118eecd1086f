import type { Message } from '../../messages';
import { readTime } from '../../messages/time';
import { describe, isRecord, readNumber, shorten } from '../../values';
import { isProvisional, RemovedInstances } from './common';
import type { CpuReading, Instance, Listing, Provider, ProviderTraits, Version } from './types';

export const OPERATIONS = ['list', 'create', 'remove', 'measure'] as const;
export type Operation = (typeof OPERATIONS)[number];
export type Ask = (operation: Operation, msg: Message) => void;

const MAX_ENTRIES = 10_000;
/** How long an instance that is no longer wanted is waited for, if it has been created and is not listed yet. */
const UNLISTED_WAIT_MS = 20_000;

let requests = 0;

/**
 * A provider whose work is done by a flow: each call is a message, and the reply is that message coming back. What a
 * cloud lists can lag behind, so an instance that was created is held as provisional until a new id shows.
 */
export class FlowProvider implements Provider {
  readonly traits: ProviderTraits;
  private ask: Ask | undefined;
  private readonly pending = new Map<number, (reply: Message) => void>();
  private readonly removed = new RemovedInstances();
  private seen = new Set<string>();
  private awaited: string[] = [];
  /** Each is given the id of an instance that was removed before it had one. */
  private readonly cancellations = new Set<(id: string) => void>();

  constructor(pollSeconds: number) {
    this.traits = { pollSeconds, healedBy: 'shared', keepsCount: false };
  }

  /** Requests go to `ask`, until the returned function is called. */
  connect(ask: Ask): () => void {
    if (this.ask) throw new Error('This fleet already has a provider node');
    this.ask = ask;
    return () => (this.ask = undefined);
  }

  /** Returns whether the request was still waiting. */
  reply(msg: Message): boolean {
    const request = isRecord(msg.provider) ? msg.provider.request : undefined;
    if (typeof request !== 'number')
      throw new Error('msg.provider is missing: a reply is the request, with a new payload');
    const settle = this.pending.get(request);
    settle?.(msg);
    return !!settle;
  }

  async list(signal: AbortSignal): Promise<Listing> {
    const instances = entriesOf(await this.call('list', {}, signal), 'list').map(readInstance);
    const ids = new Set(instances.map(({ id }) => id));
    if (ids.size < instances.length) throw new Error('the reply to list has the same id twice');
    for (const id of ids) {
      if (this.seen.has(id) || this.awaited.shift()) continue;
      const [cancel] = this.cancellations;
      cancel?.(id);
    }
    this.seen = ids;
    const provisional = this.awaited.map((id) => ({ id, running: false, provisional: true }));
    return { instances: [...this.removed.without(instances), ...provisional] };
  }

  async create(count: number, _version: Version | undefined, signal: AbortSignal): Promise<void> {
    for (let made = 0; made < count; made++) {
      await this.call('create', {}, signal);
      this.awaited.push(`pending-${++requests}`);
    }
  }

  async remove(listedId: string, graceSeconds: number, signal: AbortSignal): Promise<void> {
    const id = isProvisional(listedId) ? await this.cancel(listedId) : listedId;
    if (!id || !this.seen.has(id)) return;
    await this.call('remove', { id, graceSeconds }, signal, 404);
    this.removed.add(id, graceSeconds);
  }

  async measure(ids: string[], signal: AbortSignal): Promise<CpuReading[]> {
    const entries = entriesOf(await this.call('measure', { ids }, signal), 'measure');
    const now = Date.now();
    return entries.flatMap(({ id, cpu, timestamp }) => {
      if (cpu == null || cpu === '' || !ids.includes(String(id))) return [];
      return [
        {
          id: String(id),
          cpu: readNumber(cpu, `the cpu of ${String(id)}`, 0),
          timestamp: readTime(timestamp ?? now, "a reading's timestamp"),
        },
      ];
    });
  }

  close(): Promise<void> {
    return Promise.resolve();
  }

  /** The id under which a provisional instance comes to be listed, if it does. */
  private cancel(provisionalId: string): Promise<string | undefined> {
    if (!this.awaited.includes(provisionalId)) return Promise.resolve(undefined);
    this.awaited = this.awaited.filter((other) => other !== provisionalId);
    return new Promise((resolve) => {
      const settle = (id?: string): void => {
        clearTimeout(timeout);
        this.cancellations.delete(settle);
        if (id) this.removed.add(id, 0);
        resolve(id);
      };
      const timeout = setTimeout(settle, UNLISTED_WAIT_MS).unref();
      this.cancellations.add(settle);
    });
  }

  private async call(operation: Operation, payload: object, signal: AbortSignal, harmless?: number): Promise<unknown> {
    const { ask } = this;
    if (!ask) throw new Error('this fleet has no provider node: add one, and wire its four outputs');
    const request = ++requests;
    const reply = await new Promise<Message>((resolve, reject) => {
      this.pending.set(request, resolve);
      signal.addEventListener('abort', () => reject(new Error(`no reply to ${operation}`)));
      ask(operation, { topic: operation, payload, provider: { request } });
    }).finally(() => this.pending.delete(request));
    const failure = reply.statusCode === harmless && harmless ? undefined : failureOf(reply);
    if (failure) throw new Error(`${operation} failed: ${shorten(failure.replace(/\/\/\S*@/g, '//'), 200)}`);
    return reply.payload;
  }
}

/** The ways in which the Catch, http request and exec nodes tell of a failure. */
function failureOf({ error, statusCode, rc }: Message): string | undefined {
  if (error) return isRecord(error) ? String(error.message) : describe(error);
  if (statusCode !== undefined && !(Number(statusCode) < 400)) return `status ${describe(statusCode)}`;
  return isRecord(rc) && rc.code !== 0 ? `exit code ${describe(rc.code)}` : undefined;
}

function entriesOf(payload: unknown, operation: Operation): Record<string, unknown>[] {
  const wrong = new Error(
    `the reply to ${operation} must be an array of objects with an id, but is ${describe(payload)}`,
  );
  let entries = payload;
  try {
    if (typeof payload === 'string') entries = JSON.parse(payload);
  } catch {
    throw wrong;
  }
  if (!Array.isArray(entries)) throw wrong;
  if (entries.length > MAX_ENTRIES) throw new Error(`the reply to ${operation} has over ${MAX_ENTRIES} entries`);
  const hasId = (entry: unknown): boolean =>
    isRecord(entry) && (typeof entry.id === 'number' || (typeof entry.id === 'string' && !!entry.id));
  if (!entries.every(hasId)) throw wrong;
  return entries as Record<string, unknown>[];
}

function readInstance({ id, url, running = true, busy }: Record<string, unknown>): Instance {
  if (typeof running !== 'boolean') throw new Error(`running must be true or false, but is ${describe(running)}`);
  const instance = { id: String(id), running, busy: typeof busy === 'boolean' ? busy : undefined };
  if (url == null || url === '') return { ...instance, url: undefined };
  if (typeof url !== 'string' || !/^https?:\/\/[^\s/?#@\\]+\/?$/.test(url) || !URL.canParse(url)) {
    throw new Error(`the url of ${String(id)} must be like http://host:8080, with no path or password`);
  }
  return { ...instance, url };
}
