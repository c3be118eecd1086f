import { createServer, type Server, type Socket } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import { Client } from './client';
import { Gateway } from './gateway';
import type { Notice, ProxySettings } from './types';

/** One sweep over all connections keeps every time limit, to this precision, for less than a timer for each request. */
const SWEEP_MS = 100;
const RELISTEN_MS = 500;
/** Connections over the limit that are told so with a 503. Any more are just closed. */
const OVERFLOW = 1000;

/** The proxy itself, as it runs in its thread: the port, the clients and the clock. */
export class Listener {
  readonly gateway: Gateway;
  private readonly clients = new Set<Client>();
  private server: Server | undefined;
  /** The settings that the server was made from. */
  private binding = '';
  private reporting: NodeJS.Timeout | undefined;
  private relisten: NodeJS.Timeout | undefined;
  private readonly sweeping = setInterval(() => this.sweep(), SWEEP_MS);

  constructor(
    settings: ProxySettings,
    totals: Float64Array,
    private readonly notify: (notice: Notice) => void,
  ) {
    this.gateway = new Gateway(settings, totals);
    this.configure(settings);
  }

  /** Open connections carry on, and the port stays open unless its address or certificate has changed. */
  configure(settings: ProxySettings): void {
    const { host, port, tls, interval, maxConnections, headerTimeout } = settings;
    this.gateway.configure(settings);
    clearInterval(this.reporting);
    this.reporting = setInterval(() => {
      this.notify({ kind: 'statistics', statistics: this.gateway.statistics(this.clients.size) });
    }, interval * 1000);

    const binding = JSON.stringify([host, port, tls, headerTimeout]);
    if (binding !== this.binding || !this.server?.listening) this.listen();
    else this.notify({ kind: 'listening' });
    this.binding = binding;
    if (this.server) this.server.maxConnections = maxConnections + OVERFLOW;
  }

  /** Frees the port at once. Requests in flight go on, and then nothing keeps the thread alive. */
  close(): void {
    this.gateway.closing = true;
    this.unlisten();
    clearInterval(this.reporting);
  }

  private listen(): void {
    this.unlisten();
    const { host, port, tls, headerTimeout } = this.gateway.settings;
    const accept = (socket: Socket): void => this.accept(socket);
    const secure = { ...tls, ALPNProtocols: ['http/1.1'], handshakeTimeout: headerTimeout * 1000 };
    const server = tls ? createTlsServer(secure, accept) : createServer(accept);
    const bind = (): void => void server.listen({ host, port, backlog: 4096 });
    this.server = server
      .on('listening', () => this.notify({ kind: 'listening' }))
      .on('tlsClientError', (_, socket: Socket) => socket.destroy())
      .on('error', ({ code, message }: NodeJS.ErrnoException) => {
        this.notify({ kind: 'failed', reason: code === 'EADDRINUSE' ? `port ${port} is in use` : message });
        if (!server.listening && server === this.server) this.relisten = setTimeout(bind, RELISTEN_MS);
      });
    bind();
  }

  private unlisten(): void {
    clearTimeout(this.relisten);
    this.server?.close();
    this.server = undefined;
  }

  private accept(socket: Socket): void {
    const { maxConnections } = this.gateway.settings;
    const client = new Client(socket.setNoDelay(), this.gateway);
    this.clients.add(client);
    socket.on('close', () => this.clients.delete(client));
    if (this.clients.size <= maxConnections) return;
    client.refuse({ status: 503, reason: `the proxy is at its limit of ${maxConnections} connections` });
    client.advance();
  }

  private sweep(): void {
    const now = performance.now();
    const finished = this.gateway.closing && !this.clients.size;
    for (const client of this.clients) client.check(now);
    for (const target of this.gateway.balancer.targets) target.closeIdle(finished ? Infinity : now);
    if (finished) clearInterval(this.sweeping);
  }
}
