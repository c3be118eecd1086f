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
  /** For each output, the ids of the nodes that it is wired to. */
  wires?: string[][];
  credentials?: Record<string, unknown>;
  send: Send;
  receive(msg: Message): void;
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

/** A node as the flows file holds it. */
export interface StoredNode extends Record<string, unknown> {
  id: string;
  type: string;
  name?: string;
}

/** What the hook `onSend` gets, for each message and wire. */
export interface SendEvent {
  msg: Message;
  source: { node: RedNode };
  destination: { id: string };
}

/** What the hook `preRoute` gets. */
export interface RouteEvent extends SendEvent {
  /** Another wire gets the same object. */
  cloneMessage: boolean;
}

/** What the hook `preDeliver` gets. */
export interface DeliveryEvent {
  msg: Message;
  destination: { id: string; node: { receive(msg: Message): void } };
}

/** What the events `flows:starting` and `flows:stopping` carry. In a deploy, `config` already holds the new flows. */
export interface FlowsEvent {
  type: DeployEvent['type'];
  diff?: DeployEvent['diff'];
  config: { flows: ({ id: string } & Record<string, unknown>)[] };
}

/** What the hook `onComplete` gets. */
export interface CompleteEvent {
  msg?: Message;
  error?: unknown;
  node: { node: RedNode };
}

/** What the event `flows:started` carries. The lists hold ids. */
export interface DeployEvent {
  type: 'full' | 'flows' | 'nodes';
  diff?: Record<'changed' | 'removed' | 'linked' | 'rewired', string[]>;
}

interface Response extends ServerResponse {
  status(code: number): this;
  json(body: unknown): void;
  sendStatus(code: number): void;
}

export type Handler = (
  request: IncomingMessage & {
    params: Record<string, string>;
    query: Record<string, unknown>;
    body?: Record<string, unknown>;
  },
  response: Response,
) => void;

export interface Red {
  nodes: {
    createNode(node: RedNode, config: object): void;
    getNode(id: string): RedNode | null;
    /** Every node of the deployed flows as it is stored, tabs and disabled nodes too. */
    eachNode(visit: (config: StoredNode) => void): void;
    getCredentials(id: string): Record<string, string> | undefined;
    registerType(
      type: string,
      constructor: (this: RedNode, config: Record<string, unknown>) => void,
      options: { credentials: Record<string, { type: string }> },
    ): void;
  };
  util: {
    evaluateNodeProperty(name: string, type: 'env', node: RedNode): unknown;
    getMessageProperty(msg: Message, path: string): unknown;
    cloneMessage(msg: Message): Message;
  };
  settings: {
    editorTheme?: { projects?: { enabled?: boolean } };
    userDir?: string;
    readOnly?: boolean;
    httpAdminRoot?: string | false;
    get(key: string): unknown;
  };
  events: EventEmitter;
  hooks: { add(id: string, hook: (event: never) => unknown): void; remove(id: string): void };
  log: Record<'info' | 'warn', (text: string) => void>;
  httpAdmin: Record<'get' | 'post' | 'delete', (path: string, ...handlers: Handler[]) => void>;
  auth: { needsPermission(permission: string): Handler };
}
