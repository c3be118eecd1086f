import { connect, isIP, type Socket } from 'node:net';
import { connect as connectTls, type ConnectionOptions } from 'node:tls';

/** Where an HTTP server listens, and how to connect to it. */
export class Endpoint {
  readonly secure: boolean;
  readonly options: ConnectionOptions & { host: string; port: number };

  constructor(backendUrl: string, tls: ConnectionOptions) {
    const url = new URL(backendUrl);
    const host = url.hostname.replace(/^\[|\]$/g, '');
    this.secure = url.protocol === 'https:';
    const address = { host, port: Number(url.port) || (this.secure ? 443 : 80) };
    // The certificate must bear the server's own name, whatever Host the client has asked for.
    this.options = this.secure ? { servername: isIP(host) ? '' : host, ...tls, ...address } : address;
  }

  /** What a socket emits once it can be written to. */
  get openEvent(): 'secureConnect' | 'connect' {
    return this.secure ? 'secureConnect' : 'connect';
  }

  connect(): Socket {
    return (this.secure ? connectTls(this.options) : connect(this.options)).setNoDelay();
  }
}
