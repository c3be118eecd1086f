/** By result: how the outcome of a call, as `msg.error` and `msg.statusCode` give it, decides a delivery. */
import type { Message } from '../../messages';
import { isRecord, parseNumber, shorten } from '../../values';
import { ACK, type CallFailure, type Decision, type Retry, type RetryPolicy } from '../../work/decision';
import { readRateLimit } from './rate-limit-headers';
import { wasDiverted } from './redirects';

/** An answer is kept in a header of the parked message, and all headers must fit into one frame. */
const MAX_ANSWER_LENGTH = 4000;
/** Node's codes for a connection that was never made, or for a certificate that ended it before the request was sent. */
const UNREACHABLE =
  /\b(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH|\w*CERT_[A-Z_]+|[A-Z_]+_CERT|UNABLE_TO_VERIFY_\w+)\b/;
/** Google's APIs, and GitHub for its secondary limits, say so only in the body of a 403. */
const RATE_LIMIT_WORDS = /rate.?limit/i;

/** `timeOfDay` is for a header that names a date. */
export function decideByResult(msg: Message, policy: RetryPolicy, timeOfDay: () => number): Decision {
  const { statusCode } = msg;
  if (statusCode === undefined && !msg.error) return ACK;
  const status = parseNumber(statusCode);
  const retry = (failure: CallFailure, reason: string): Retry => {
    return {
      action: 'requeue',
      delay: policy.delay,
      attempts: policy.attempts,
      failure,
      reason,
      answer: answerOf(msg),
    };
  };

  if (status === 429 || status === 503 || status === 403) {
    const { isLimited, seconds } = readRateLimit(msg.headers, timeOfDay());
    const refusal = retry(status === 503 ? 'unavailable' : 'throttled', `HTTP ${status}`);
    if (status !== 403 || isLimited || RATE_LIMIT_WORDS.test(refusal.answer ?? ''))
      return { ...refusal, retryAfter: seconds };
  }
  if (status === 401 || status === 403) {
    return retry(status === 401 ? 'unauthorized' : 'error', `the login is refused (HTTP ${status})`);
  }

  // With no answer at all, `http request` puts the code of the error where the status would be.
  const error = errorOf(msg) ?? (status === undefined ? textOf(statusCode) : undefined);
  if (error) return retry(UNREACHABLE.test(error) ? 'unreachable' : 'error', error);
  if (status === undefined) return ACK;
  if (wasDiverted(msg)) return retry('error', 'check the login and the URL: the call was redirected to another page');

  // A 303 points to the result of work that is done.
  if ((status >= 200 && status < 300) || status === 303) return ACK;
  if (status < 400 || status >= 500 || status === 408) return retry('error', `HTTP ${status}`);
  return { action: 'park', reason: `HTTP ${status}`, answer: answerOf(msg) };
}

/**
 * The text of `msg.error`, which Catch sets to an object and a function node to whatever it likes. Its code is added:
 * a host with several addresses, such as `localhost`, fails with a message that does not name the cause.
 */
export function errorOf({ error }: Message): string | undefined {
  if (!error) return undefined;
  const { message, code } = isRecord(error) ? error : { message: error, code: undefined };
  const [text, codeText] = [textOf(message) ?? 'msg.error is set', textOf(code)];
  return codeText && !text.includes(codeText) ? `${text} (${codeText})` : text;
}

/** The start of the body of an HTTP answer, if `msg` holds one. */
export function answerOf({ statusCode, payload }: Message): string | undefined {
  if (parseNumber(statusCode) === undefined) return undefined;
  try {
    const start = Buffer.isBuffer(payload) ? payload.toString('utf8', 0, MAX_ANSWER_LENGTH + 1) : payload;
    return shorten(typeof start === 'string' ? start : JSON.stringify(start), MAX_ANSWER_LENGTH) || undefined;
  } catch {
    // The payload is missing, or is something that JSON cannot hold.
    return undefined;
  }
}

function textOf(value: unknown): string | undefined {
  return typeof value === 'string' && value ? value : undefined;
}
