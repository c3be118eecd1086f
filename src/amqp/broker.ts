/** Where a broker is, and how to log in to it. */
import { unescape } from 'node:querystring';
import type { ConnectionOptions } from 'node:tls';

export interface Broker {
  /** The nodes of one cluster, tried in turn. The path of each is the virtual host. */
  urls: URL[];
  /** When empty, those in the URL. */
  username: string;
  password: string;
  /** Seconds. A `heartbeat` in the URL comes first. */
  heartbeat: number;
  tls?: ConnectionOptions;
  /** By default, the usual port on each node's host. */
  managementUrl?: URL;
}

export function loginOf(broker: Broker, url: URL): { username: string; password: string } {
  return {
    username: broker.username || unescape(url.username) || 'guest',
    password: broker.password || unescape(url.password) || 'guest',
  };
}

export function vhostOf(url: URL): string {
  return unescape(url.pathname.slice(1)) || '/';
}

export function usesTls(broker: Broker, url: URL): boolean {
  return broker.tls !== undefined || url.protocol === 'amqps:';
}
