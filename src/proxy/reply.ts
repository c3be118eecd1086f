/** The two ways in which a response reaches a client. */
import type { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { forwardTrailers, headText, type RawHeaders } from './headers';
import type { RequestHead } from './request-head';
import { isBodiless, type ResponseHead } from './response-head';
import { onWritten } from './transport/large-reads';

export interface Reply {
  /** A 1xx response. */
  inform(head: ResponseHead): void;
  /** Throws if the head holds what may not be sent. `closing`: the connection is to end with this response. */
  begin(head: ResponseHead, closing: boolean): void;
  /** False when the client has to catch up first. With no chunk it sends the head. */
  write(chunk?: Buffer): boolean;
  end(chunk?: Buffer, trailers?: RawHeaders): void;
}

/** Up to this size a body is written as text, which Node joins to the head for one plain write. */
const JOINED_BYTES = 4096;

/** Through Node's server. */
export class ServerReply implements Reply {
  private awaitsContinue: boolean;

  constructor(
    private readonly response: ServerResponse,
    private readonly request: RequestHead,
  ) {
    this.awaitsContinue = request.expects;
    response.sendDate = false;
  }

  inform(head: ResponseHead): void {
    const { socket } = this.response;
    if (this.request.http10 || !socket || socket.writableNeedDrain) return;
    if (head.status !== 100) return writeHead(socket, head);
    this.awaitsContinue = false;
    this.response.writeContinue();
  }

  begin({ status, statusText, headers, length, upgrade, trailer }: ResponseHead, closing: boolean): void {
    const { http10, method, lastOnConnection, spoilsConnection } = this.request;
    const last = closing || spoilsConnection;
    if (trailer && length === undefined && !http10 && !isBodiless(method, status)) headers.push('Trailer', trailer);
    if (upgrade) {
      const closes = last || lastOnConnection || this.awaitsContinue;
      headers.push('Upgrade', upgrade, 'Connection', closes ? 'Upgrade, close' : 'Upgrade');
    } else if (last) {
      headers.push('Connection', 'close');
    }
    this.response.writeHead(status, statusText, headers);
  }

  write(chunk?: Buffer): boolean {
    return chunk ? this.response.write(chunk, onWritten(chunk)) : this.response.write('', 'latin1');
  }

  end(chunk?: Buffer, trailers?: RawHeaders): void {
    const { response } = this;
    if (trailers?.length) response.addTrailers(forwardTrailers(trailers));
    if (chunk && chunk.length <= JOINED_BYTES) response.end(chunk.toString('latin1'), 'latin1');
    else response.end(chunk);
  }
}

/** On a socket that Node's server has let go of, as it does for an upgrade or an error. The response ends the connection. */
export class SocketReply implements Reply {
  constructor(
    private readonly socket: Socket,
    private readonly method: string | undefined,
    private readonly onEnd: () => void = () => {},
  ) {}

  inform(head: ResponseHead): void {
    if (!this.socket.writableNeedDrain) writeHead(this.socket, head);
  }

  begin(head: ResponseHead): void {
    const options = [...(head.upgrade ? ['Upgrade'] : []), ...(head.status === 101 ? [] : ['close'])];
    if (head.upgrade) head.headers.push('Upgrade', head.upgrade);
    head.headers.push('Connection', options.join(', '));
    writeHead(this.socket, head);
  }

  write(chunk?: Buffer): boolean {
    return !chunk || this.method === 'HEAD' || this.socket.write(chunk);
  }

  end(chunk?: Buffer): void {
    this.write(chunk);
    this.socket.end().resume();
    this.onEnd();
  }
}

function writeHead(socket: Socket, { status, statusText, headers }: ResponseHead): void {
  socket.write(headText(`HTTP/1.1 ${status} ${statusText}`, headers), 'latin1');
}
