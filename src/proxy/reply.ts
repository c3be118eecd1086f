import type { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { forwardTrailers, headText, type RawHeaders } from './headers';
import type { RequestHead } from './request-head';
import { isBodiless, type ResponseHead } from './response-head';

/** A body up to this size is written as text, which Node joins to the head and sends in one write. */
const MAX_JOINED_BYTES = 4096;

/**
 * Writes one response to a client.
 *
 * The last response on a connection is written straight to the socket. Node's server would close the socket right after it,
 * and if the client is still sending, that resets the connection and the client loses the response.
 */
export class Reply {
  private awaitsContinue: boolean;
  private hasBody = true;
  private isChunked = false;

  /** There is no `response` for an upgrade, or for a request that could not be parsed. */
  constructor(
    private readonly socket: Socket,
    private readonly request: Pick<RequestHead, 'method' | 'http10' | 'expects' | 'lastOnConnection'>,
    private response?: ServerResponse,
    private readonly onEnd: () => void = () => {},
  ) {
    this.awaitsContinue = request.expects;
  }

  /** Passes on a 1xx response. A `100 Continue` is passed on only if the client is waiting for it. */
  inform(head: ResponseHead): void {
    if (this.request.http10 || this.socket.writableNeedDrain) return;
    if (head.status === 100) {
      if (!this.awaitsContinue) return;
      this.awaitsContinue = false;
      if (this.response) return this.response.writeContinue();
    }
    this.writeHead(head);
  }

  /** Throws if the head holds something that may not be sent. With `closing`, the connection ends after this response. */
  begin(head: ResponseHead, closing: boolean): void {
    const { status, statusText, headers, length, upgrade, trailer } = head;
    const { method, http10, lastOnConnection } = this.request;
    this.hasBody = !isBodiless(method, status);
    this.isChunked = this.hasBody && length === undefined && !http10;
    if (trailer && this.isChunked) headers.push('Trailer', trailer);
    if (upgrade) headers.push('Upgrade', upgrade, 'Connection', 'Upgrade');

    const isLast = closing || lastOnConnection || this.awaitsContinue || (http10 && length === undefined);
    if (this.response && !isLast) {
      this.response.sendDate = false;
      this.response.on('finish', this.onEnd).writeHead(status, statusText, headers);
      return;
    }
    this.response = undefined;
    if (this.isChunked) headers.push('Transfer-Encoding', 'chunked');
    if (status !== 101) headers.push('Connection', 'close');
    // The head leaves in one write with the start of the body.
    this.socket.cork();
    process.nextTick(() => this.socket.uncork());
    this.writeHead(head);
  }

  /** Returns false when the client has to catch up first. Without a chunk, it only makes sure that the head is sent. */
  write(chunk?: Buffer): boolean {
    const { response, socket } = this;
    if (response) return chunk ? response.write(chunk) : response.write('', 'latin1');
    if (!chunk?.length || !this.hasBody) return true;
    if (!this.isChunked) return socket.write(chunk);
    return socket.write(Buffer.concat([Buffer.from(`${chunk.length.toString(16)}\r\n`), chunk, Buffer.from('\r\n')]));
  }

  end(chunk?: Buffer, trailers: RawHeaders = []): void {
    const { response, socket } = this;
    if (response) {
      if (trailers.length) response.addTrailers(forwardTrailers(trailers));
      if (chunk && chunk.length <= MAX_JOINED_BYTES) response.end(chunk.toString('latin1'), 'latin1');
      else response.end(chunk);
      return;
    }
    this.write(chunk);
    if (this.isChunked) socket.write(headText('0', forwardTrailers(trailers).flat()), 'latin1');
    socket.end().resume();
    this.onEnd();
  }

  private writeHead({ status, statusText, headers }: ResponseHead): void {
    this.socket.write(headText(`HTTP/1.1 ${status} ${statusText}`, headers), 'latin1');
  }
}
