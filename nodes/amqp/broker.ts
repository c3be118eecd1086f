import type { Broker } from '../../src/amqp/link';
import type { SimulationOptions } from '../../src/lab/simulated-consumer';
import { simulationOf, simulationSettings, tlsConfig } from '../kit/common';
import { defineConfig } from '../kit/define';
import { choice, config, credential, list, number, only } from '../kit/settings';

export type BrokerService = Broker | { simulation: SimulationOptions };

/** Strict about `@`, so that a password with a stray `/` is never taken for a host and shown in an error. */
const URL_FORMAT = {
  pattern: String.raw`amqps?://([^/?#\s]*@)?([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?([/?][^@\s]*)?`,
  name: 'like amqp://host:5672/vhost, with special characters percent-encoded',
};

export const broker = defineConfig({
  type: 'headroom-broker',
  summary: 'A RabbitMQ broker or cluster, or a simulated one.',
  labelledBy: 'mode',
  settings: {
    mode: choice({
      label: 'Broker',
      help: 'A simulated broker needs nothing installed, and gives samples but no deliveries.',
      choices: { amqp: 'RabbitMQ', simulated: 'Simulated' },
      default: 'amqp',
    }),
    ...only(
      { mode: ['amqp'] },
      {
        url: list({
          label: 'URL',
          help: 'amqp://host:port/vhost, or amqps:// for TLS. For a cluster give several, apart by commas.',
          default: 'amqp://localhost:5672',
          format: URL_FORMAT,
        }),
        username: credential({ label: 'User', help: 'If empty, the one in the URL, or guest.', visible: true }),
        password: credential({ label: 'Password', help: 'If empty, the one in the URL, or guest.' }),
        tls: config(tlsConfig, {
          label: 'TLS',
          help: 'A private CA or a client certificate. With one chosen, every URL is reached over TLS.',
        }),
        heartbeat: number({
          label: 'Heartbeat',
          help: 'A connection that is silent for two or three heartbeats is made again.',
          unit: 's',
          default: 10,
          integer: true,
          min: 1,
          max: 3600,
          advanced: true,
        }),
      },
    ),
    ...only({ mode: ['simulated'] }, simulationSettings),
  },
  start(options): { service: BrokerService } {
    if (options.mode === 'simulated') return { service: { simulation: simulationOf(options) } };
    const { url, username, password, heartbeat, tls } = options;
    if (!url.length) throw new Error('URL is required');
    const urls = url.map((address) => new URL(address));
    return { service: { urls, username, password, heartbeat, tls: tls?.addTLSOptions({}) } };
  },
});
