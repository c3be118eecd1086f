import { unescape } from 'node:querystring';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ConnectionOptions } from 'node:tls';
import type { ChannelModel } from 'amqplib';

export interface Broker {
  /** The nodes of one cluster, tried in turn. */
  urls: URL[];
  /** When empty, those in the URL. */
  username: string;
  password: string;
  /** Seconds. A `heartbeat` in the URL comes first. */
  heartbeat: number;
  tls?: ConnectionOptions;
}

/** `code` is AMQP's number when the broker refused something, and Node's text when the network failed. */
export type LinkError = Error & { code?: number | string };

export interface LinkUser {
  /** Sets up on a new connection. A rejection, or a later call of `fail`, gives the connection up for another. */
  open(connection: ChannelModel, fail: (error: Error) => void): Promise<void>;
  /** `news` is false while the attempts of one outage keep failing. */
  lost(error: LinkError, news: boolean): void;
}

const CONNECT_MS = 10_000;
const GOODBYE_MS = 2000;
const FIRST_RETRY_MS = 100;
const LAST_RETRY_MS = 4000;

/**
 * A connection that is made again, for ever, until it is closed. Each node has its own, so a publisher that the broker
 * blocks holds up no acks. amqplib's own recovery knows one address only, and does not notice a failed channel.
 */
export class Link {
  private readonly closing = new AbortController();
  private readonly running: Promise<void>;
  private interrupt: (() => void) | undefined;

  constructor(
    private readonly broker: Broker,
    /** Shown in the broker's list of connections. */
    private readonly name: string,
    private readonly user: LinkUser,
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
    let failures = 0;
    for (let attempt = 0; !signal.aborted; attempt++) {
      const url = urls[attempt % urls.length];
      const socket = new AbortController();
      let connection: ChannelModel | undefined;
      try {
        this.interrupt = () => socket.abort();
        const opened = (connection = await this.connect(url, socket.signal));
        await new Promise<void>((resolve, fail) => {
          this.interrupt = resolve;
          opened.on('error', fail).on('close', (error) => fail(error ?? new Error('connection closed')));
          if (signal.aborted) resolve();
          else this.user.open(opened, fail).then(() => (failures = 0), fail);
        });
      } catch (error) {
        if (!signal.aborted) this.user.lost(explain(error as LinkError, url), failures++ === 0);
      }
      await briefly(connection?.close());
      // amqplib only half-closes its socket, which would stay open for as long as a frozen peer does.
      socket.abort();
      const pause = Math.min(LAST_RETRY_MS, FIRST_RETRY_MS * 2 ** Math.floor(failures / urls.length));
      await sleep(pause * (1 - Math.random() / 4), undefined, { signal }).catch(() => {});
    }
  }

  private async connect(address: URL, signal: AbortSignal): Promise<ChannelModel> {
    const { connect, credentials } = await import('amqplib');
    const { username, password, heartbeat, tls } = this.broker;
    const url = new URL(address);
    if (tls) url.protocol = 'amqps:';
    if (!url.searchParams.has('heartbeat')) url.searchParams.set('heartbeat', String(heartbeat));
    const options = {
      ...tls,
      signal,
      noDelay: true,
      timeout: CONNECT_MS,
      clientProperties: { connection_name: this.name },
      credentials: credentials.plain(
        username || unescape(url.username) || 'guest',
        password || unescape(url.password) || 'guest',
      ),
    };
    signal.throwIfAborted();
    return connect(url.href, options);
  }
}

/** Waits for a step of shutting down, which may fail, or never end if the broker is frozen. */
export function briefly(step: Promise<unknown> | undefined, milliseconds = GOODBYE_MS): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, milliseconds);
    const done = (): void => resolve(clearTimeout(timer));
    Promise.resolve(step).then(done, done);
  });
}

/** The broker's own words, without amqplib's wrapping or the user's name. */
function explain({ message, code }: LinkError, url: URL): LinkError {
  const words = /with message "(.*)"/s.exec(message)?.[1] ?? (message || String(code));
  const reason = words.replace(/user '.*'/s, 'this user');
  return Object.assign(new Error(`${reason} (${url.host})`), { code });
}
