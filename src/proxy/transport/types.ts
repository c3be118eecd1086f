/** How a request gets to a back end, and its response back. */
import type { Socket } from 'node:net';
import type { RawHeaders } from '../headers';
import type { RequestHead } from '../request-head';
import type { Upload } from '../upload';

/** The limit on a response's headers. */
export const RESPONSE_HEADER_BYTES = 64 * 1024;

export interface ResponseListener {
  /** The connection is open, and the request is about to be written. */
  onSending(): void;
  /** Also for 1xx responses. */
  onHead(status: number, statusText: string, headers: RawHeaders): void;
  /** False pauses the response, until `resume`. */
  onBody(chunk: Buffer): boolean;
  onEnd(trailers: RawHeaders): void;
  /** A 101. The socket is the listener's from here on. */
  onSwitch(statusText: string, headers: RawHeaders, socket: Socket): void;
  onFailure(error: NodeJS.ErrnoException): void;
}

/** One request under way. */
export interface Transfer {
  /** A failure before the response says nothing of the back end, as when it has just timed out a kept connection. */
  readonly failureIsExcused: boolean;
  resume(): void;
  /** Gives the connection back if both messages have passed whole, and otherwise closes it. */
  release(now: number): void;
}

export interface OutgoingRequest {
  readonly head: RequestHead;
  readonly upload: Upload | undefined;
  /** It takes no connection that has been idle for this long. */
  readonly maxIdleMs: number;
}

/** A request that may not be repeatable takes no connection that its back end might be about to close. */
export const SAFELY_IDLE_MS = 500;
