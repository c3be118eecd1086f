/** The part of Node-RED's runtime API that the pack uses. */
import type { EventEmitter } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Message } from '../../src/messages';

/** One message, or for each output none, one or several. */
export type Send = (output: Message | (Message | Message[] | null)[]) => void;

export interface RedStatus {
  fill: 'green' | 'yellow' | 'red' | 'grey';
  shape: 'dot' | 'ring';
  text: string;
}

export interface RedNode {
  type: string;
  id: string;
  name?: string;
  credentials?: Record<string, unknown>;
  send: Send;
  status(status: RedStatus): void;
  log(text: string): void;
  warn(text: string): void;
  error(error: unknown, msg?: Message): void;
  on(event: 'input', handler: (msg: Message, send: Send, done: (error?: unknown) => void) => void): void;
  on(event: 'close', handler: (removed: boolean, done: () => void) => void): void;
  context(): {
    get(key: string, store: string | undefined, callback: (error: Error | null, value: unknown) => void): void;
    set(key: string, value: unknown, store: string | undefined, callback: (error: Error | null) => void): void;
  };
}

type Handler = (
  request: IncomingMessage & { params: Record<string, string>; query: Record<string, unknown> },
  response: ServerResponse & { json(body: unknown): void; sendStatus(code: number): void },
) => void;

export interface Red {
  nodes: {
    createNode(node: RedNode, config: object): void;
    getNode(id: string): RedNode | null;
    registerType(
      type: string,
      constructor: (this: RedNode, config: Record<string, unknown>) => void,
      options: { credentials: Record<string, { type: string }> },
    ): void;
  };
  util: { getMessageProperty(msg: Message, path: string): unknown };
  settings: { userDir?: string; get(key: string): unknown };
  events: EventEmitter;
  httpAdmin: Record<'get' | 'delete', (path: string, ...handlers: Handler[]) => void>;
  auth: { needsPermission(permission: string): Handler };
}
