import { setTimeout as sleep } from 'node:timers/promises';
import type { ChannelModel } from 'amqplib';
import { backoffSeconds, type Backoff } from '../runtime/backoff';
import { loginOf, usesTls, type Broker } from './broker';
import { explainLoss, explainRefusal, type AmqpError } from './errors';
import { waitAtMost } from './wait';
import { watchSocket } from './wire';

export interface ConnectionUser {
  /** Sets up on a new connection. A rejection, or a later call of `fail`, gives the connection up for another. */
  open(model: ChannelModel, fail: (error: Error) => void): Promise<void>;
  /** `isFirst` is false while the attempts of one outage keep failing. */
  lost(error: AmqpError, isFirst: boolean): void;
}

const CONNECT_TIMEOUT_MS = 10_000;
/** The pause between connection attempts. It grows after each round over a cluster's nodes, and stays short. */
const RECONNECT: Backoff = { first: 0.1, longest: 4 };
/** The share of a pause that is random, so that the clients of a restarted broker do not return together. */
const JITTER = 0.25;

/**
 * A connection that is made again, for ever, until it is closed. Each node has its own, so a publisher that the broker
 * blocks holds up no acks. amqplib's own recovery knows one address only, and does not notice a failed channel.
 */
export class Connection {
  private readonly closing = new AbortController();
  private readonly running: Promise<void>;
  private interrupt: (() => void) | undefined;
  private failures = 0;

  constructor(
    private readonly broker: Broker,
    /** Shown in the broker's list of connections. */
    private readonly name: string,
    private readonly user: ConnectionUser,
  ) {
    this.running = this.run();
  }

  close(): Promise<void> {
    this.closing.abort();
    this.interrupt?.();
    return this.running;
  }

  private async run(): Promise<void> {
    const { urls } = this.broker;
    const { signal } = this.closing;
    for (let attempt = 0; !signal.aborted; attempt++) {
      await this.serve(urls[attempt % urls.length]);
      const seconds = backoffSeconds(1 + Math.floor(this.failures / urls.length), RECONNECT);
      await sleep(1000 * seconds * (1 - JITTER * Math.random()), undefined, { signal }).catch(() => {});
    }
  }

  /** Lasts as long as one connection does. */
  private async serve(url: URL): Promise<void> {
    const { signal } = this.closing;
    const socket = new AbortController();
    let model: ChannelModel | undefined;
    try {
      this.interrupt = () => socket.abort();
      const opened = (model = await connect(this.broker, url, this.name, socket.signal));
      await new Promise<void>((resolve, fail) => {
        this.interrupt = resolve;
        opened.on('error', fail).on('close', (error) => fail(error ?? new Error('connection closed')));
        if (signal.aborted) resolve();
        else this.user.open(opened, fail).then(() => (this.failures = 0), fail);
      });
    } catch (error) {
      const explained = model ? explainLoss(error as AmqpError, url) : (error as AmqpError);
      if (!signal.aborted) this.user.lost(explained, this.failures++ === 0);
    }
    await waitAtMost(model?.close());
    // amqplib only half-closes its socket, which would stay open for as long as a frozen peer does.
    socket.abort();
  }
}

/** Logs in to one node and out again, and resolves with what it runs, such as "RabbitMQ 4.3.6". */
export async function testConnection(broker: Broker, url: URL): Promise<string> {
  const socket = new AbortController();
  try {
    const model = await connect(broker, url, 'Node-RED connection test', socket.signal);
    const { product, version } = model.on('error', () => {}).connection.serverProperties;
    await waitAtMost(model.close());
    return `${product} ${version}`;
  } finally {
    socket.abort();
  }
}

async function connect(broker: Broker, address: URL, name: string, signal: AbortSignal): Promise<ChannelModel> {
  const amqplib = await import('amqplib');
  const { username, password } = loginOf(broker, address);
  const url = new URL(address);
  if (usesTls(broker, url)) url.protocol = 'amqps:';
  if (!url.searchParams.has('heartbeat')) url.searchParams.set('heartbeat', String(broker.heartbeat));
  const options = {
    ...broker.tls,
    signal,
    noDelay: true,
    timeout: CONNECT_TIMEOUT_MS,
    clientProperties: { connection_name: name },
    credentials: amqplib.credentials.plain(username, password),
  };
  try {
    signal.throwIfAborted();
    return await watchSocket(() => amqplib.connect(url.href, options));
  } catch (error) {
    throw explainRefusal(error as AmqpError, address);
  }
}
