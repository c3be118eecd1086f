/** The broker's refusals and the network's failures, in words for the user. */
import { vhostOf } from './broker';

/** `code` is AMQP's number when the broker refused something, and Node's text when the network failed. */
export type AmqpError = Error & { code?: number | string; handshakeText?: string };

export const ACCESS_REFUSED = 403;
export const NOT_FOUND = 404;

export const NACKED = "Check the queue's length limit and its node: the queue is full, or failed";

/** FRAME_ERROR and SYNTAX_ERROR, with which the broker closes a whole connection over a message that it cannot read. */
export function isAboutMessage({ code }: AmqpError): boolean {
  return code === 501 || code === 502;
}

/** The broker's own text, without amqplib's wrapping or the user's name. */
export function brokerWords({ message, code }: AmqpError): string {
  const words = /with message "(.*)"/s.exec(message)?.[1] ?? (message || String(code));
  return words.replace(/^[A-Z_]+ - /, '').replace(/user (?:was )?'.*'/s, 'this user');
}

/** Why an open connection was given up. */
export function explainLoss(error: AmqpError, { host }: URL): AmqpError {
  return Object.assign(new Error(`${brokerWords(error)} (${host})`), { code: error.code });
}

/** Why no connection was made, with the setting to change first. */
export function explainRefusal(error: AmqpError, url: URL): AmqpError {
  return Object.assign(new Error(adviceFor(error, url)), { code: error.code });
}

function adviceFor(error: AmqpError, url: URL): string {
  const { host } = url;
  const { message, code = '' } = error;
  if (/ACCESS.REFUSED/.test(message)) return `Check User and Password: ${host} refused the login`;
  if (/Expected ConnectionOpenOk/.test(message)) {
    if (/limit \(\d+\)/.test(error.handshakeText ?? ''))
      return `Raise the broker's connection limit: ${host} takes no more`;
    // Over TLS, the broker's own words are not known before Node 22.17.
    const advice = error.handshakeText ? 'Check Virtual host' : "Check Virtual host, and the broker's connection limit";
    return `${advice}: ${host} has no "${vhostOf(url)}" that this user may use`;
  }
  if (code === 'ECONNREFUSED') return `Start the broker, or check URL: nothing listens at ${host} (ECONNREFUSED)`;
  if (code === 'ENOTFOUND' || code === 'EAI_AGAIN') return `Check URL: the host ${url.hostname} is not found (${code})`;
  if (/CERT|SIGNATURE/.test(`${code}`)) return `Check TLS: ${message} (${host})`;
  if (/^ERR_SSL/.test(`${code}`)) return `Check the port in URL, and TLS: the handshake with ${host} failed (${code})`;
  if (/ETIMEDOUT|UNREACH/.test(`${code} ${message}`)) return `Check URL and the network: ${host} does not answer`;
  return `Check the port in URL, and TLS: ${host} did not answer as RabbitMQ does: ${brokerWords(error)}`;
}
