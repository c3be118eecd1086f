import type { Socket } from 'node:net';

/** Up to here, copying a chunk into the text beside it is cheaper than a vectored write. */
const SMALL_BYTES = 2048;

/** Bytes on their way to a socket, gathered so that they leave in one system call. */
export class Outbox {
  /** All the bytes held, sent or not. */
  size = 0;
  private pieces: (string | Buffer)[] = [];
  private sent = 0;

  /** Nothing is left to send. */
  get empty(): boolean {
    return this.sent === this.pieces.length;
  }

  /** Latin-1, so one character is one byte. */
  text(text: string): void {
    const last = this.pieces.length - 1;
    const tail = last >= this.sent && this.pieces[last];
    if (typeof tail === 'string') this.pieces[last] = tail + text;
    else this.pieces.push(text);
    this.size += text.length;
  }

  body(chunk: Buffer, chunked: boolean): void {
    if (!chunk.length) return;
    if (chunked) this.text(`${chunk.length.toString(16)}\r\n`);
    if (chunk.length <= SMALL_BYTES) {
      this.text(chunk.toString('latin1'));
    } else {
      this.pieces.push(chunk);
      this.size += chunk.length;
    }
    if (chunked) this.text('\r\n');
  }

  /** Writes what has not been written, and keeps it until `clear`. */
  send(socket: Socket): void {
    const several = this.pieces.length - this.sent > 1;
    if (several) socket.cork();
    while (this.sent < this.pieces.length) socket.write(this.pieces[this.sent++], 'latin1');
    if (several) socket.uncork();
  }

  /** The next `send` starts from the beginning. */
  rewind(): void {
    this.sent = 0;
  }

  clear(): void {
    this.pieces = [];
    this.size = this.sent = 0;
  }
}
