import type { Server as HttpServer } from 'node:http';
import { Server, type AddressInfo, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ClientConnection } from './client-connection';
import type { ProxyContext } from './context';
import { createServer } from './server';
import type { ProxySettings } from './types';

/** All timeouts are checked in one pass over the connections, this often. That costs less than a timer for each request. */
const SWEEP_MS = 100;
const RELISTEN_MS = 500;
/** This many connections over the limit get a 503. Further connections are closed without an answer. */
const MAX_EXCESS_CONNECTIONS = 1000;
/** Connections that the system holds until they are accepted. */
const BACKLOG = 4096;

/** Listens on the port, keeps the clients' connections, and checks their timeouts. */
export class Listener {
  /** A plain TCP server has the port. Closing an HTTP server would break responses that the client has not read yet. */
  private server: Server | undefined;
  private http: HttpServer | undefined;
  /** The address that was asked for. */
  private binding = '';
  private reporting: NodeJS.Timeout | undefined;
  private relisten: NodeJS.Timeout | undefined;

  /** `assignedPort` is the port that an earlier thread was given. It is used again if the setting is 0. */
  constructor(
    private readonly context: ProxyContext,
    private readonly clients: Map<Socket, ClientConnection>,
    private assignedPort: number | undefined,
  ) {
    setInterval(() => this.sweep(), SWEEP_MS);
    this.configure(context.settings);
  }

  /** Open connections carry on, and the port stays open unless its address has changed. */
  configure(settings: ProxySettings): void {
    const { context, clients } = this;
    const { host, port, interval, maxConnections } = settings;
    context.configure(settings);
    if (!settings.started) return this.close();
    context.closing = false;
    this.http = createServer(context, clients);
    clearInterval(this.reporting);
    const report = (): void => context.emit({ event: 'statistics', statistics: context.statistics() });
    this.reporting = setInterval(report, interval * 1000);

    const binding = `${host} ${port}`;
    if (binding !== this.binding || !this.server?.listening) this.listen();
    else this.announce(this.server);
    this.binding = binding;
    if (this.server) this.server.maxConnections = maxConnections + MAX_EXCESS_CONNECTIONS;
  }

  /** Frees the port at once. Requests in flight go on. */
  close(): void {
    this.context.closing = true;
    this.unlisten();
    clearInterval(this.reporting);
  }

  async finished(graceSeconds: number): Promise<void> {
    const deadline = performance.now() + graceSeconds * 1000;
    while (this.clients.size && performance.now() < deadline) await sleep(SWEEP_MS);
    for (const client of this.clients.values()) client.abort();
  }

  private listen(): void {
    this.unlisten();
    const { host, port } = this.context.settings;
    const server = (this.server = new Server({ noDelay: true }, (socket) => this.accept(socket)));
    const bind = (): void => void server.listen({ host, port: port || (this.assignedPort ?? 0), backlog: BACKLOG });
    server
      .on('listening', () => this.announce(server))
      .on('error', ({ code, message }: NodeJS.ErrnoException) => {
        // If the server is listening, the error is only about one connection that it could not accept.
        if (server.listening || server !== this.server) return;
        const cause = code === 'EADDRINUSE' ? `port ${port || this.assignedPort} is in use` : message;
        const reason = `Change ${code === 'EADDRINUSE' || code === 'EACCES' ? 'Port' : 'Address'}: ${cause}`;
        this.assignedPort = undefined;
        this.relisten = setTimeout(bind, RELISTEN_MS);
        this.context.emit({ event: 'cannot-listen', reason });
      });
    bind();
  }

  private accept(socket: Socket): void {
    // Node's own servers do the same. With TLS, a half-open connection would stay open if the client left in the
    // handshake.
    socket.allowHalfOpen = !this.context.settings.tls;
    this.context.writes.accepted();
    this.http?.emit('connection', socket);
  }

  private announce(server: Server): void {
    const { address, port } = server.address() as AddressInfo;
    this.assignedPort = port;
    this.context.emit({ event: 'listening', address, port });
  }

  private unlisten(): void {
    clearTimeout(this.relisten);
    this.server?.close();
    this.server = undefined;
  }

  private sweep(): void {
    const { balancer, counters } = this.context;
    const now = performance.now();
    counters.changeInFlight(0, now);
    for (const client of this.clients.values()) client.enforceTimeouts(now);
    balancer.maintain(now);
  }
}
