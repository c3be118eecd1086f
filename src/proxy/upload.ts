import type { IncomingMessage } from 'node:http';
import type { Writable } from 'node:stream';

/** How much of a request's body is kept for a retry. */
const KEPT_BYTES = 64 * 1024;

/** A request's body on its way to a back end. None of it is read until a back end's connection is open. */
export class Upload {
  /** When bytes last came from the client, or were last asked for. */
  movedAt = 0;
  private kept: Buffer[] = [];
  private bytes = 0;
  private reading = false;
  private destination: { stream: Writable; end(): void } | undefined;

  constructor(readonly request: IncomingMessage) {}

  /** All that has been read is still here. */
  get repeatable(): boolean {
    return this.bytes <= KEPT_BYTES;
  }

  /** Some of it has come. */
  get begun(): boolean {
    return this.bytes + this.request.readableLength > 0;
  }

  /** The back end would take more, and the client has more to send. */
  get awaitsClient(): boolean {
    return !this.request.complete && this.destination?.stream.writableNeedDrain === false;
  }

  /** The body, if it is small and all of it has come. */
  whole(): Buffer | undefined {
    const { request } = this;
    if (this.reading || !request.complete || request.readableLength > KEPT_BYTES) return undefined;
    if (request.readableLength) this.keep(request.read(request.readableLength) as Buffer);
    return this.kept[0];
  }

  /** Sends the body from its start, at the pace of the slower side. */
  sendTo(stream: Writable, end: () => void): void {
    const { request } = this;
    for (const chunk of this.kept) stream.write(chunk);
    if (request.readableEnded) return end();

    const destination = (this.destination = { stream, end });
    stream.on('drain', () => destination === this.destination && this.resume());
    if (!this.reading) request.on('data', (chunk: Buffer) => this.pass(chunk)).on('end', () => this.destination?.end());
    this.reading = true;
    this.resume();
  }

  /** The back end has failed. The rest waits for the next one. */
  suspend(): void {
    this.destination = undefined;
    this.request.pause();
  }

  /** No back end wants the rest. It is read all the same, so that the connection can carry the next request. */
  discard(): void {
    this.destination = undefined;
    this.kept = [];
    this.request.resume();
  }

  private resume(): void {
    this.movedAt = performance.now();
    this.request.resume();
  }

  private pass(chunk: Buffer): void {
    if (!this.destination) return;
    this.movedAt = performance.now();
    this.keep(chunk);
    if (!this.destination.stream.write(chunk)) this.request.pause();
  }

  private keep(chunk: Buffer): void {
    this.bytes += chunk.length;
    if (this.repeatable) this.kept.push(chunk);
    else this.kept.length = 0;
  }
}
