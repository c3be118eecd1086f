import type { ClientRequest, IncomingMessage } from 'node:http';
import { forwardTrailers } from './headers';

/** How much of a request's body is kept for a retry. */
const MAX_KEPT_BYTES = 64 * 1024;

/** A request's body on its way to a back end. None of it is read until a back end's connection is open. */
export class Upload {
  /** When bytes last came from the client, or were last asked for. */
  lastActivityAt = 0;
  private kept: Buffer[] = [];
  private bytes = 0;
  private destination: ClientRequest | undefined;

  constructor(private readonly request: IncomingMessage) {
    request
      .pause()
      .on('data', (chunk: Buffer) => this.forward(chunk))
      .on('end', () => this.end());
  }

  /** All that has been read is still in memory, so it can be sent again. */
  get repeatable(): boolean {
    return this.bytes <= MAX_KEPT_BYTES;
  }

  /** Some of the body has arrived. */
  get begun(): boolean {
    return this.bytes + this.request.readableLength > 0;
  }

  /** The back end would take more, and the client has more to send. */
  get awaitsClient(): boolean {
    return !this.request.complete && this.destination?.writableNeedDrain === false;
  }

  /** Sends the body from its start, at the pace of the slower side. */
  sendTo(destination: ClientRequest): void {
    this.destination = destination;
    // An empty write sends the head as Latin-1, which `flushHeaders` does not.
    destination.write('', 'latin1');
    for (const chunk of this.kept) destination.write(chunk);
    if (this.request.readableEnded) return this.end();
    destination.on('drain', () => destination === this.destination && this.resume());
    this.resume();
    // What has already arrived leaves in the same write as the head.
    this.request.read();
  }

  /** The back end has failed. The rest of the body waits for the next back end. */
  suspend(): void {
    this.destination = undefined;
    this.request.pause();
  }

  /** No back end wants the rest. It is still read, so that the connection can carry the next request. */
  discard(): void {
    this.destination = undefined;
    this.kept = [];
    this.request.resume();
  }

  private resume(): void {
    this.lastActivityAt = performance.now();
    this.request.resume();
  }

  private forward(chunk: Buffer): void {
    if (!this.destination) return;
    this.lastActivityAt = performance.now();
    this.bytes += chunk.length;
    if (this.repeatable) this.kept.push(chunk);
    else this.kept.length = 0;
    if (!this.destination.write(chunk)) this.request.pause();
  }

  private end(): void {
    this.destination?.addTrailers(forwardTrailers(this.request.rawTrailers));
    this.destination?.end();
  }
}
