/** The way for what undici cannot send: Node's own client, which is slower and speaks all of HTTP/1.1. */
import http, { type ClientRequest, type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import type { Socket } from 'node:net';
import type { Endpoint } from '../../runtime/endpoint';
import { forwardTrailers } from '../headers';
import type { Upload } from '../upload';
import { RESPONSE_HEADER_BYTES, SAFELY_IDLE_MS } from './types';
import type { OutgoingRequest, ResponseListener, Transfer } from './types';

export class NodeClient {
  private readonly protocol: typeof http | typeof https;
  private readonly agent: http.Agent;

  constructor(private readonly endpoint: Endpoint) {
    this.protocol = endpoint.secure ? https : http;
    this.agent = new this.protocol.Agent({ keepAlive: true, timeout: SAFELY_IDLE_MS });
  }

  send({ head, upload, maxIdleMs }: OutgoingRequest, listener: ResponseListener): Transfer {
    const request = this.protocol.request({
      ...this.endpoint.options,
      method: head.method,
      path: head.path,
      headers: head.headers as unknown as OutgoingHttpHeaders,
      agent: maxIdleMs > 0 && this.agent,
      maxHeaderSize: RESPONSE_HEADER_BYTES,
    });
    request.maxHeadersCount = 0;

    const write = (): void => {
      listener.onSending();
      writeRequest(request, upload);
    };
    request.on('socket', (socket) => {
      if (request.reusedSocket) write();
      else socket.setNoDelay().once(this.endpoint.openEvent, write);
    });
    return new NodeTransfer(request, listener);
  }
}

function writeRequest(request: ClientRequest, upload: Upload | undefined): void {
  if (!upload) return void request.end();
  // This sends the head as Latin-1, which `flushHeaders` does not.
  request.write('', 'latin1');
  upload.sendTo(request, () => {
    request.addTrailers(forwardTrailers(upload.request.rawTrailers));
    request.end();
  });
}

class NodeTransfer implements Transfer {
  private response: IncomingMessage | undefined;

  constructor(
    private readonly request: ClientRequest,
    listener: ResponseListener,
  ) {
    const onHead = (head: Pick<IncomingMessage, 'statusCode' | 'statusMessage' | 'rawHeaders'>): void =>
      listener.onHead(head.statusCode ?? 0, head.statusMessage ?? '', head.rawHeaders);

    request
      .on('error', (error) => listener.onFailure(error))
      .on('information', onHead)
      .on('upgrade', ({ statusMessage = '', rawHeaders }: IncomingMessage, socket: Socket, early: Buffer) => {
        socket.setTimeout(0).unshift(early);
        listener.onSwitch(statusMessage, rawHeaders, socket);
      })
      .on('response', (response) => {
        this.response = response
          .on('data', (chunk: Buffer) => listener.onBody(chunk) || response.pause())
          .on('end', () => listener.onEnd(response.rawTrailers))
          .on('error', (error) => listener.onFailure(error));
        onHead(response);
      });
  }

  get failureIsExcused(): boolean {
    return this.request.reusedSocket;
  }

  resume(): void {
    this.response?.resume();
  }

  release(): void {
    if (!this.response?.readableEnded || !this.request.writableEnded) this.request.destroy();
  }
}
