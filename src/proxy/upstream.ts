import { connect, isIP, type Socket, type TcpNetConnectOpts } from 'node:net';
import { connect as connectTls, type ConnectionOptions } from 'node:tls';
import { FOLLOWS, Parser, type Follows, type Head, type MessageListener } from './parser';

const MAX_HEADER_BYTES = 64 * 1024;

/** Every connection reads into this one buffer, and the parser copies out what is kept. */
const READ_BUFFER = Buffer.allocUnsafe(256 * 1024);

/** Whoever has borrowed the connection. */
export interface Borrower extends MessageListener {
  /** The connection has opened, or has room again. */
  writable(): void;
  /** All that one read brought has been handed over. */
  received(): void;
  broken(reason: string): void;
}

/** One connection to a back end. It serves one request at a time. */
export class Upstream implements MessageListener {
  readonly socket: Socket;
  borrower: Borrower | undefined;
  open = false;
  /** When it was last given back; 0 while it is new. */
  idleSince = 0;
  private keepAlive = false;
  private readonly parser = new Parser('RESPONSE', MAX_HEADER_BYTES, this);

  constructor(url: URL, tls: ConnectionOptions) {
    const secure = url.protocol === 'https:';
    const host = url.hostname.replace(/^\[|\]$/g, '');
    const options: TcpNetConnectOpts = {
      host,
      port: Number(url.port) || (secure ? 443 : 80),
      onread: { buffer: READ_BUFFER, callback: (size) => (this.read(READ_BUFFER.subarray(0, size)), true) },
    };
    let reason = 'it closed the connection';
    // The certificate must bear the back end's own name, whatever Host the client has asked for.
    this.socket = (secure ? connectTls({ servername: isIP(host) ? '' : host, ...tls, ...options }) : connect(options))
      .setNoDelay()
      .once(secure ? 'secureConnect' : 'connect', () => {
        this.open = true;
        this.borrower?.writable();
      })
      .on('drain', () => this.borrower?.writable())
      .on('end', () => this.ended())
      .on('error', (error: NodeJS.ErrnoException) => (reason = error.code ?? error.message))
      .on('close', () => {
        this.parser.close();
        this.borrower?.broken(reason);
      });
  }

  /** The last response was the whole of what came, and the back end expects another request. */
  get reusable(): boolean {
    return this.keepAlive && !this.parser.midMessage && !this.parser.switched && !this.socket.destroyed;
  }

  head(head: Head): Follows {
    this.keepAlive = head.keepAlive;
    return this.borrower?.head(head) ?? FOLLOWS.nothing;
  }

  body(chunk: Buffer): void {
    this.borrower?.body(chunk);
  }

  end(trailers: string[]): void {
    if (!this.parser.switched) this.borrower?.end(trailers);
  }

  private read(data: Buffer): void {
    if (!this.borrower) return void this.socket.destroy();
    const rest = this.parser.read(data);
    if (rest instanceof Error) this.socket.destroy(rest);
    else if (rest) this.body(Buffer.from(rest));
    this.borrower?.received();
  }

  private ended(): void {
    if (this.socket.destroyed) return;
    if (this.parser.switched) this.borrower?.end([]);
    else this.parser.finish();
    this.socket.destroy();
    this.borrower?.received();
  }
}
