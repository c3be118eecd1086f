import { resolve } from 'node:path';
import { vhostOf, type Broker } from '../../src/amqp/broker';
import { testConnection } from '../../src/amqp/connection';
import { LocalBroker } from '../../src/disk/local-broker';
import { storeIn, type DiskStore } from '../../src/disk/store';
import type { SimulationOptions } from '../../src/lab/simulated-consumer';
import { reasonOf } from '../../src/values';
import { simulationOf, simulationSettings, tlsConfig } from '../kit/common';
import { defineConfig, type Host } from '../kit/define';
import { respondWith } from '../kit/endpoints';
import { isVariable } from '../kit/parse';
import type { Red } from '../kit/red';
import { readOptions } from '../kit/register';
import { choice, config, credential, list, number, only, text, type Options, type Settings } from '../kit/settings';

/** A RabbitMQ comes with the store of its publishers' outboxes. */
export type RealBroker = (Broker & { store: DiskStore }) | { local: LocalBroker };
export type BrokerService = RealBroker | { simulation: SimulationOptions };

/** Strict about `@`, so that a password with a stray `/` is never taken for a host and shown in an error. */
const URL_FORMAT = {
  pattern: String.raw`amqps?://([^/?#\s]*@)?([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?([/?][^@\s]*)?`,
  name: 'like amqp://host:5672/vhost, with special characters percent-encoded',
};

/** What Node-RED's editor holds in place of a password that has been deployed. */
const UNCHANGED_PASSWORD = '__PWRD__';

const settings = {
  mode: choice({
    label: 'Broker',
    help: 'This machine keeps queues on its own disk, and needs nothing installed. A simulated broker only gives samples.',
    choices: { local: 'This machine', amqp: 'RabbitMQ', simulated: 'Simulated' },
    default: 'amqp',
    initial: 'local',
  }),
  ...only(
    { mode: ['local'] },
    {
      sizeLimit: number({
        label: 'Size limit',
        help: 'The most disk space that the messages of all local queues in the folder take together.',
        unit: 'MB',
        default: 4096,
        min: 1,
      }),
      whenFull: choice({
        label: 'When full',
        help: 'A refused message goes to Catch. If you choose to drop messages, the oldest messages of the largest queue are deleted.',
        choices: { refuse: 'Refuse new messages', dropOldest: 'Drop the oldest messages' },
        default: 'refuse',
      }),
    },
  ),
  ...only(
    { mode: ['amqp'] },
    {
      url: list({
        label: 'URL',
        help: 'Write amqp://host:port, or amqps://host:port for TLS. For a cluster, separate the URLs with commas.',
        default: 'amqp://localhost:5672',
        format: URL_FORMAT,
      }),
      vhost: text({
        label: 'Virtual host',
        help: 'Write the name as the broker lists it. If this is empty, the path of the URL is used, or else /.',
        placeholder: '/',
      }),
      username: credential({
        label: 'User',
        help: 'If this is empty, the user in the URL is used, or else guest.',
        visible: true,
      }),
      password: credential({
        label: 'Password',
        help: 'If this is empty, the password in the URL is used, or else guest.',
      }),
      tls: config(tlsConfig, {
        label: 'TLS',
        help: 'Choose this for a private CA or a client certificate. Every URL is then reached over TLS.',
      }),
      heartbeat: number({
        label: 'Heartbeat',
        help: 'If the broker is silent for two or three heartbeats, the node connects again.',
        unit: 's',
        default: 10,
        integer: true,
        min: 1,
        max: 3600,
        advanced: true,
      }),
      managementUrl: text({
        label: 'Management URL',
        help: "A queue monitor reads rates here. If this is empty, it uses the broker's host with port 15672, or 15671 for TLS.",
        placeholder: 'http://host:15672',
        format: { pattern: String.raw`https?://[^@\s/]+(/\S*)?`, name: 'like http://host:15672, with no password' },
        advanced: true,
      }),
    },
  ),
  folder: text({
    label: 'Folder',
    help: "Where local queues and outboxes are kept. A relative path starts in Node-RED's user folder.",
    placeholder: 'headroom',
    when: { mode: ['local', 'amqp'] },
    advanced: true,
  }),
  ...only({ mode: ['simulated'] }, simulationSettings),
};

export const broker = defineConfig({
  type: 'headroom-broker',
  summary: 'Where queues are: on this machine, on a RabbitMQ broker or cluster, or simulated.',
  labelledBy: 'mode',
  settings,
  setup(red) {
    const test = respondWith(({ params, body }) => testDialog(red, params.id, body ?? {}));
    red.httpAdmin.post('/headroom/broker/:id/test', red.auth.needsPermission('flows.write'), test);
  },
  start(options, host): { service: BrokerService } {
    if (options.mode === 'simulated') return { service: { simulation: simulationOf(options) } };
    const store = diskStoreOf(options.folder, host);
    if (options.mode === 'amqp') return { service: { ...brokerOf(options), store } };
    const limit = { bytes: options.sizeLimit * 2 ** 20, dropOldest: options.whenFull === 'dropOldest' };
    return { service: { local: new LocalBroker(store, limit) } };
  },
});

/** Whether two broker nodes have the same queues. */
export function isSameBroker(one: RealBroker, other: RealBroker): boolean {
  if ('local' in one || 'local' in other)
    return 'local' in one && 'local' in other && one.local.store === other.local.store;
  return one.urls.some((url) => other.urls.some((each) => each.host === url.host && vhostOf(each) === vhostOf(url)));
}

function diskStoreOf(folder: string, { red, store }: Host): DiskStore {
  const { userDir = '.', readOnly } = red.settings;
  const refusal = readOnly ? 'Turn readOnly off in settings.js: while it is set, nothing is stored' : undefined;
  return storeIn(folder ? resolve(userDir, folder) : resolve(store.folder), refusal);
}

/**
 * The same settings, hidden while the node's broker is This machine. A value other than the default is then refused,
 * unless the settings are `harmless`, which means that the flow does the same without them.
 */
export function rabbitOnly<S extends Settings>(settings: S, { harmless = false } = {}): S {
  const problem = harmless ? undefined : 'needs RabbitMQ: reset it, or choose a broker other than This machine';
  const unusedWith = { config: 'broker', mode: 'local', problem };
  return Object.fromEntries(Object.entries(settings).map(([key, field]) => [key, { ...field, unusedWith }])) as S;
}

function brokerOf({ url, vhost, username, password, heartbeat, tls, managementUrl }: Options<typeof settings>): Broker {
  if (!url.length) throw new Error('URL is required');
  if (!url.every((address) => URL.canParse(address))) throw new Error(`URL must be ${URL_FORMAT.name}`);
  const urls = url.map((address) => new URL(address));
  if (vhost) for (const each of urls) each.pathname = `/${encodeURIComponent(vhost)}`;
  return {
    urls,
    username,
    password,
    heartbeat,
    tls: tls?.addTLSOptions({}),
    managementUrl: managementUrl ? new URL(managementUrl) : undefined,
  };
}

/** Tries each URL with what the dialog holds, deployed or not. */
function testDialog(red: Red, id: string, dialog: Record<string, unknown>): Promise<{ ok: boolean; text: string }[]> {
  const raw = { ...dialog };
  if (raw.password === UNCHANGED_PASSWORD) raw.password = red.nodes.getCredentials(id)?.password;
  for (const [key, value] of Object.entries(raw)) {
    if (isVariable(value)) raw[key] = process.env[value.slice(2, -1)] ?? value;
  }
  if (raw.tls && raw.tls !== '_ADD_' && !red.nodes.getNode(raw.tls as string)) {
    throw new Error('Deploy first: the TLS configuration is not running yet');
  }
  const tested = brokerOf(readOptions(red, settings, raw) as Options<typeof settings>);
  return Promise.all(
    tested.urls.map((url) =>
      testConnection(tested, url).then(
        (server) => ({ ok: true, text: `Connected to ${server} at ${url.host}` }),
        (error) => ({ ok: false, text: reasonOf(error) }),
      ),
    ),
  );
}
