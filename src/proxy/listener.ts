import type { Server as HttpServer } from 'node:http';
import { Server, type AddressInfo, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ClientConnection } from './client-connection';
import type { Gateway } from './gateway';
import { createServer } from './server';
import type { ProxySettings } from './types';

/** One sweep over all connections keeps every time limit, to this precision, for less than a timer for each request. */
const SWEEP_MS = 100;
const RELISTEN_MS = 500;
/** Connections over the limit that are told so with a 503. Any more are just closed. */
const OVERFLOW = 1000;
/** Connections that the system holds until they are accepted. */
const BACKLOG = 4096;

/** The proxy as it runs in its thread: the port, the clients and the clock. */
export class Listener {
  private readonly clients = new Map<Socket, ClientConnection>();
  /** The port has a server of its own: closing an HTTP server would cut responses that have ended and are not yet read. */
  private server: Server | undefined;
  private http: HttpServer | undefined;
  /** The address that was asked for. */
  private binding = '';
  private reporting: NodeJS.Timeout | undefined;
  private relisten: NodeJS.Timeout | undefined;

  /** `assignedPort` is the one to keep when the settings ask for any. */
  constructor(
    private readonly gateway: Gateway,
    private assignedPort: number | undefined,
  ) {
    setInterval(() => this.sweep(), SWEEP_MS);
    this.configure(gateway.settings);
  }

  /** Open connections carry on, and the port stays open unless its address has changed. */
  configure(settings: ProxySettings): void {
    const { gateway, clients } = this;
    const { host, port, interval, maxConnections } = settings;
    gateway.configure(settings);
    if (!settings.started) return this.close();
    gateway.closing = false;
    this.http = createServer(gateway, clients);
    clearInterval(this.reporting);
    const report = (): void => gateway.emit({ event: 'statistics', statistics: gateway.statistics(clients.size) });
    this.reporting = setInterval(report, interval * 1000);

    const binding = `${host} ${port}`;
    if (binding !== this.binding || !this.server?.listening) this.listen();
    else this.announce(this.server);
    this.binding = binding;
    if (this.server) this.server.maxConnections = maxConnections + OVERFLOW;
  }

  /** Frees the port at once. Requests in flight go on. */
  close(): void {
    this.gateway.closing = true;
    this.unlisten();
    clearInterval(this.reporting);
  }

  async finished(graceSeconds: number): Promise<void> {
    const deadline = performance.now() + graceSeconds * 1000;
    while (this.clients.size && performance.now() < deadline) await sleep(SWEEP_MS);
    for (const client of this.clients.values()) client.cut();
  }

  private listen(): void {
    this.unlisten();
    const { host, port } = this.gateway.settings;
    const server = (this.server = new Server({ noDelay: true }, (socket) => this.accept(socket)));
    const bind = (): void => void server.listen({ host, port: port || (this.assignedPort ?? 0), backlog: BACKLOG });
    server
      .on('listening', () => this.announce(server))
      .on('error', ({ code, message }: NodeJS.ErrnoException) => {
        // An error of a listening server is a connection that it could not accept, and it goes on.
        if (server.listening || server !== this.server) return;
        const cause = code === 'EADDRINUSE' ? `port ${port || this.assignedPort} is in use` : message;
        const reason = `Change ${code === 'EADDRINUSE' || code === 'EACCES' ? 'Port' : 'Address'}: ${cause}`;
        this.assignedPort = undefined;
        this.relisten = setTimeout(bind, RELISTEN_MS);
        this.gateway.emit({ event: 'cannot-listen', reason });
      });
    bind();
  }

  private accept(socket: Socket): void {
    // As in Node's own servers. Under TLS it would keep a connection that is left in the handshake.
    socket.allowHalfOpen = !this.gateway.settings.tls;
    this.gateway.writes.accepted();
    this.http?.emit('connection', socket);
  }

  private announce(server: Server): void {
    const { address, port } = server.address() as AddressInfo;
    this.assignedPort = port;
    this.gateway.emit({ event: 'listening', address, port });
  }

  private unlisten(): void {
    clearTimeout(this.relisten);
    this.server?.close();
    this.server = undefined;
  }

  private sweep(): void {
    const { balancer, counters } = this.gateway;
    const now = performance.now();
    counters.changeInFlight(0, now);
    for (const client of this.clients.values()) client.enforceTimeouts(now);
    balancer.maintain(now);
  }
}
