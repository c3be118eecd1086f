import { Agent, request, type AgentOptions, type ClientRequest, type OutgoingHttpHeaders } from 'node:http';
import type { Socket } from 'node:net';
import type { Endpoint } from '../runtime/endpoint';
import type { RequestHead } from './request-head';

const MAX_RESPONSE_HEADER_BYTES = 64 * 1024;

/**
 * Connections to one back end, each kept for `maxIdleMs` after a response. Node's own idle timeout would start a timer for
 * every request, so `closeIdle` is called regularly instead.
 */
export class ConnectionPool extends Agent {
  /** When each idle connection became idle. The oldest comes first. */
  private readonly idleSince = new Map<Socket, number>();
  private closed = false;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly maxIdleMs: number,
  ) {
    // Node copies an agent's options for every request, so they are few. With a `servername` it does not work one out.
    super({ keepAlive: maxIdleMs > 0, servername: '' } as AgentOptions);
    this.maxFreeSockets = Infinity;
  }

  request({ method, path, headers }: RequestHead): ClientRequest {
    const outgoing = request({
      agent: this,
      method,
      path,
      // Node accepts the format of `rawHeaders`, which keeps their order. Its type declarations do not say so.
      headers: headers as unknown as OutgoingHttpHeaders,
      maxHeaderSize: MAX_RESPONSE_HEADER_BYTES,
    });
    outgoing.maxHeadersCount = 0;
    return outgoing;
  }

  /** Closes the connections that have been idle for too long at `now`, or without `now` all idle connections. */
  closeIdle(now = Infinity): void {
    for (const [socket, since] of this.idleSince) {
      if (now - since < this.maxIdleMs) return;
      socket.destroy();
    }
  }

  /** Requests in flight go on, and their connections close after them. */
  close(): void {
    this.closed = true;
    this.closeIdle();
  }

  /** All connections go to one place. Node asks for this name four times in each request. */
  override getName(): string {
    return 'back end';
  }

  override createConnection(): Socket {
    const socket = this.endpoint.connect();
    // Bytes that arrive between two requests would be taken for the start of the next response.
    socket.on('data', () => this.idleSince.has(socket) && socket.destroy());
    return socket.on('close', () => this.idleSince.delete(socket));
  }

  override keepSocketAlive(socket: Socket): boolean {
    this.idleSince.set(socket, performance.now());
    return !this.closed;
  }

  override reuseSocket(socket: Socket, outgoing: ClientRequest): void {
    this.idleSince.delete(socket);
    super.reuseSocket(socket, outgoing);
  }
}
