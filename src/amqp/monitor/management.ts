/** RabbitMQ's management API, reached with the broker's own login. */
import { loginOf, usesTls, vhostOf, type Broker } from '../broker';
import { isJsonType } from '../content-type';

const TIMEOUT_MS = 3000;

/** What the API says of a queue. */
export function fetchQueue(broker: Broker, queue: string, signal?: AbortSignal): Promise<unknown> {
  return askAnyNode(broker, (vhost) => `queues/${vhost}/${encodeURIComponent(queue)}`, signal);
}

/** The channels of the broker's virtual host, each with its name and its unacknowledged messages. */
export function fetchChannels(broker: Broker, signal: AbortSignal): Promise<unknown> {
  return askAnyNode(broker, (vhost) => `vhosts/${vhost}/channels?columns=name,messages_unacknowledged`, signal);
}

/** Each node is asked in turn, and the last failure is thrown. */
async function askAnyNode(broker: Broker, pathIn: (vhost: string) => string, signal?: AbortSignal): Promise<unknown> {
  let failure: unknown;
  for (const url of broker.managementUrl ? broker.urls.slice(0, 1) : broker.urls) {
    try {
      return await get(broker, url, pathIn(encodeURIComponent(vhostOf(url))), signal);
    } catch (error) {
      failure = error;
    }
  }
  throw failure;
}

async function get(broker: Broker, node: URL, path: string, signal?: AbortSignal): Promise<unknown> {
  const { Client } = await import('undici');
  const base = broker.managementUrl ?? usualAddress(broker, node);
  const { username, password } = loginOf(broker, node);
  const client = new Client(base.origin, {
    connect: { ...broker.tls, timeout: TIMEOUT_MS },
    headersTimeout: TIMEOUT_MS,
    bodyTimeout: TIMEOUT_MS,
  });
  try {
    const { statusCode, headers, body } = await client.request({
      method: 'GET',
      path: [base.pathname.replace(/(\/api)?\/?$/, ''), 'api', path].join('/'),
      headers: { authorization: `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}` },
      signal,
    });
    // Other pages, such as a proxy's login page, also come with status 200.
    if (statusCode === 200 && isJsonType(String(headers['content-type']))) return await body.json();
    await body.dump();
    const advice = statusCode === 401 ? 'Give the user the monitoring tag' : "Check the broker's Management URL";
    throw new Error(`${advice}: ${base.host} answered ${statusCode === 200 ? 'with no JSON' : statusCode}`);
  } finally {
    await client.destroy();
  }
}

function usualAddress(broker: Broker, node: URL): URL {
  return new URL(usesTls(broker, node) ? `https://${node.hostname}:15671` : `http://${node.hostname}:15672`);
}
