/** What is decided about a delivery, and how the answer of an HTTP service decides it. */
import type { Message } from '../../messages';
import { isRecord, parseNumber } from '../../values';

export interface RetryPolicy {
  /** Seconds before the second attempt. */
  delay: number;
  /** The attempt after which the message is parked. By default the consumer's. */
  attempts?: number;
}

/**
 * Why a call failed. `throttled` is 429 and `unavailable` 503. An `unreachable` service never saw the message. An
 * `error` may be the fault of the message or of the service.
 */
export type CallFailure = 'throttled' | 'unavailable' | 'unreachable' | 'error';

export interface Retry extends RetryPolicy {
  action: 'requeue';
  reason: string;
  /** Known only from the result of a call. */
  failure?: CallFailure;
  /** Seconds. */
  retryAfter?: number;
}

/** `redeliver` is for a delivery that the flow has lost through no fault of the work. */
export type Disposition = { action: 'ack' | 'reject' | 'redeliver' } | { action: 'park'; reason: string } | Retry;

/** Seconds before the second attempt, where no ack node has decided. */
export const FIRST_DELAY = 1;

export const ACK: Disposition = { action: 'ack' };

/** A longer `Retry-After` is more likely a wrong clock or unit than meant. Trying early costs only another refusal. */
const LONGEST_RETRY_AFTER_SECONDS = 86_400;
/** Node's codes for a connection that was never made, or for a certificate that ended it before the request was sent. */
const UNREACHABLE =
  /\b(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH|\w*CERT_[A-Z_]+|[A-Z_]+_CERT|UNABLE_TO_VERIFY_\w+)\b/;

export function isRefusal({ failure }: Retry): boolean {
  return failure === 'throttled' || failure === 'unavailable';
}

/**
 * The text of `msg.error`, which Catch sets to an object and a function node to whatever it likes. Its code is added:
 * a host with several addresses, such as `localhost`, fails with no other word of the cause.
 */
export function errorOf({ error }: Message): string | undefined {
  if (!error) return undefined;
  const { message, code } = isRecord(error) ? error : { message: error, code: undefined };
  const [text, codeText] = [textOf(message) ?? 'msg.error is set', textOf(code)];
  return codeText && !text.includes(codeText) ? `${text} (${codeText})` : text;
}

function textOf(value: unknown): string | undefined {
  return typeof value === 'string' && value ? value : undefined;
}

/** Decides by `msg.error` and `msg.statusCode`. `now` is the time of day, for a `Retry-After` that is a date. */
export function decideByResult(msg: Message, policy: RetryPolicy, now: number): Disposition {
  const { statusCode } = msg;
  const status = parseNumber(statusCode);
  const retry = (failure: CallFailure, reason: string): Retry => ({ action: 'requeue', ...policy, failure, reason });

  if (status === 429 || status === 503) {
    const refusal = retry(status === 429 ? 'throttled' : 'unavailable', `HTTP ${status}`);
    return { ...refusal, retryAfter: retryAfterOf(msg.headers, now) };
  }

  // With no answer at all, `http request` puts the code of the error where the status would be.
  const code = status === undefined ? textOf(statusCode) : undefined;
  const error = errorOf(msg) ?? code;
  if (error) return retry(UNREACHABLE.test(error) ? 'unreachable' : 'error', error);

  if (status === undefined || (status >= 200 && status < 300)) return ACK;
  if (status >= 400 && status < 500 && status !== 408) return { action: 'park', reason: `HTTP ${status}` };
  return retry('error', `HTTP ${status}`);
}

function retryAfterOf(headers: unknown, now: number): number | undefined {
  if (!isRecord(headers)) return undefined;
  const [, value] = Object.entries(headers).find(([name]) => name.toLowerCase() === 'retry-after') ?? [];
  const seconds = parseNumber(value) ?? (Date.parse(String(value)) - now) / 1000;
  return seconds > 0 ? Math.min(seconds, LONGEST_RETRY_AFTER_SECONDS) : undefined;
}
