/**
 * Node's own HTTP parser (llhttp, in strict mode), driven without `node:http`, whose two streams for each message cost
 * more than all the rest of proxying. Node exports the parser but does not document it, so only this file knows it.
 */
import { createRequire } from 'node:module';

interface NativeParser {
  [callback: number]: unknown;
  initialize(type: number, resource: object, maxHeaderBytes: number): void;
  /** The number of bytes taken, which falls short only after a message that asks for an upgrade. */
  execute(data: Buffer): number | Error;
  finish(): Error | undefined;
  close(): void;
}

type Callback = 'kOnMessageBegin' | 'kOnHeaders' | 'kOnHeadersComplete' | 'kOnBody' | 'kOnMessageComplete';

const { HTTPParser, methods } = createRequire(__filename)('node:_http_common') as {
  HTTPParser: (new () => NativeParser) & Record<'REQUEST' | 'RESPONSE' | Callback, number>;
  methods: string[];
};

/** llhttp numbers QUERY after the RTSP methods, which Node's list leaves out. */
const METHODS: Partial<Record<number, string>> = { ...methods, 46: 'QUERY' };

export interface Head {
  /** 11 for HTTP/1.1. */
  version: number;
  /** Names and values by turns, as they were sent. */
  fields: string[];
  method: string | undefined;
  target: string;
  status: number;
  statusText: string;
  upgrade: boolean;
  keepAlive: boolean;
}

/** What comes after a head, in the parser's own codes. */
export const FOLLOWS = { body: 0, nothing: 1, otherProtocol: 2 } as const;
export type Follows = (typeof FOLLOWS)[keyof typeof FOLLOWS];

export interface MessageListener {
  head(head: Head): Follows;
  /** The chunk is the listener's to keep. */
  body(chunk: Buffer): void;
  end(trailers: string[]): void;
}

export class Parser {
  /** A message has begun and not ended. */
  midMessage = false;
  /** What comes from here on is not HTTP. */
  switched = false;
  private readonly native = new HTTPParser();
  /** Trailers, and heads of over 31 fields, come in instalments. */
  private fields: string[] = [];
  private target = '';

  constructor(type: 'REQUEST' | 'RESPONSE', maxHeaderBytes: number, listener: MessageListener) {
    const { native } = this;
    native.initialize(HTTPParser[type], {}, maxHeaderBytes);
    native[HTTPParser.kOnMessageBegin] = () => void (this.midMessage = true);
    native[HTTPParser.kOnHeaders] = (fields: string[], target: string) => {
      this.fields.push(...fields);
      this.target += target;
    };
    native[HTTPParser.kOnHeadersComplete] = (
      major: number,
      minor: number,
      fields = this.instalments(),
      method = 0,
      target = this.target,
      status = 0,
      statusText = '',
      upgrade = false,
      keepAlive = false,
    ) => {
      this.target = '';
      const version = major * 10 + minor;
      const head = { version, fields, method: METHODS[method], target, status, statusText, upgrade, keepAlive };
      const follows = listener.head(head);
      this.switched = follows === FOLLOWS.otherProtocol;
      return follows;
    };
    native[HTTPParser.kOnBody] = (chunk: Buffer) => listener.body(chunk);
    native[HTTPParser.kOnMessageComplete] = () => {
      this.midMessage = false;
      listener.end(this.instalments());
    };
  }

  /** Returns what is wrong with the bytes, or those of them that belong to another protocol. */
  read(data: Buffer): NodeJS.ErrnoException | Buffer | undefined {
    while (!this.switched) {
      const taken = this.native.execute(data);
      if (typeof taken !== 'number') return taken;
      if (taken === data.length) return undefined;
      data = data.subarray(taken);
    }
    return data;
  }

  /** The peer has closed, which ends a body of no stated length. */
  finish(): void {
    this.native.finish();
  }

  /** Frees the native memory. Never call it from a listener. */
  close(): void {
    this.native.close();
  }

  private instalments(): string[] {
    const { fields } = this;
    this.fields = [];
    return fields;
  }
}
