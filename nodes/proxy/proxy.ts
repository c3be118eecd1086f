import { createSecureContext, type ConnectionOptions } from 'node:tls';
import * as v from 'valibot';
import type { Backend } from '../../src/fleet/router';
import { claim, closeUnclaimed, handOver } from '../../src/proxy/handover';
import { metricsOf } from '../../src/proxy/metrics';
import type { ReverseProxy } from '../../src/proxy/proxy';
import { serveFleet } from '../../src/proxy/serve-fleet';
import type { Statistics } from '../../src/proxy/types';
import { reasonOf } from '../../src/values';
import type { FleetService } from '../fleet/fleet';
import { defineNode, type Host } from '../kit/define';
import { onFlowsStarted } from '../kit/deploys';
import { hasFailedToStart } from '../kit/register';
import type { Options } from '../kit/settings';
import { settings } from './settings';
import { logHealthChanges, showProxy } from './status';

const savedSchema = v.object({ version: v.literal(1), stickySecret: v.pipe(v.string(), v.minLength(16)) });

export const proxyNode = defineNode({
  type: 'headroom-proxy',
  summary: "Spreads HTTP requests over a fleet's ready instances, or over fixed back ends.",
  labelledBy: 'port',
  input: 'start or stop',
  outputs: ['statistics'],
  settings,

  setup: (red) => void onFlowsStarted(() => closeUnclaimed((id) => hasFailedToStart(red, id))),

  start({ fleet, backends, healthPath, ...options }, host) {
    if (!fleet && !backends.length) throw new Error('Choose a fleet, or list back ends');
    if (fleet && backends.length) throw new Error('Choose a fleet or list back ends, not both');
    const fixed = [...new Set(backends)].map((url) => backendAt(url, healthPath));
    const [tls, backendTls] = [readTls(options, 'tls'), readTls(options, 'backendTls')];
    if (tls && !tls.cert) throw new Error(`${settings.tls.label} needs a certificate and its key`);

    if (fleet?.rig.simulation) throw new Error('A simulated fleet serves no HTTP: drive it with a load node');

    const proxy = claim(host.id, { ...options, tls, backendTls });
    if (options.sticky === 'cookie') void keepStickySecret(proxy, host);
    let failure = '';
    let latest: Statistics | undefined;
    const show = (): void =>
      showProxy(host.status, proxy, latest, !options.autoStart && fleet?.fleet.started === false);

    host.metrics(() => metricsOf(proxy));
    proxy
      .on('listening', () => {
        failure = '';
        show();
      })
      .on('failed', (reason) => {
        if (reason !== failure) host.report(reason);
        failure = reason;
      })
      .on('backends', show)
      .on('statistics', (statistics) => {
        if (!proxy.url) return;
        latest = statistics;
        show();
        host.send({ payload: statistics.rate, timestamp: Date.now(), proxy: structuredClone(statistics) });
      });
    const stopLogging = logHealthChanges(proxy, host);
    const setStarted = (started: boolean): void => {
      if (started !== proxy.settings.started) {
        proxy.configure({ started });
        failure = '';
      }
      if (started && !failure) host.status.waiting('starting');
      show();
    };
    setStarted(proxy.settings.started);
    if (!fleet) proxy.route(fixed);
    const detach = fleet && serveFleet(proxy, fleet.fleet);
    const unfollow = fleet && !options.autoStart ? followStarted(fleet, setStarted) : undefined;

    return {
      input({ payload }) {
        if (payload !== 'start' && payload !== 'stop') throw new Error('The payload must be start or stop');
        setStarted(payload === 'start');
      },
      async close(removed) {
        detach?.();
        unfollow?.();
        stopLogging();
        proxy.removeAllListeners();
        if (removed) await proxy.close();
        else handOver(host.id, options.port, proxy);
      },
    };
  },
});

/** Tells `listener` whether the fleet is started, once that is known and at each change. The returned function ends this. */
function followStarted({ fleet, restored }: FleetService, listener: (started: boolean) => void): () => void {
  let told: boolean | undefined;
  let isFollowing = true;
  const tell = (): void => {
    if (isFollowing && told !== fleet.started) listener((told = fleet.started));
  };
  const unlisten = fleet.onChange(tell);
  void restored?.then(tell);
  return () => {
    isFollowing = false;
    unlisten();
  };
}

/** Saves the secret, so that clients stay with their back ends after a restart. */
async function keepStickySecret(proxy: ReverseProxy, host: Host): Promise<void> {
  const memory = host.memory();
  const saved = await memory.load((state) => v.parse(savedSchema, state));
  if (saved) proxy.configure({ stickySecret: saved.stickySecret });
  else await memory.save({ version: 1, stickySecret: proxy.settings.stickySecret });
}

function backendAt(url: string, healthPath: string): Backend {
  if (!URL.canParse(url)) throw new Error(`${settings.backends.label}: ${url} is not a valid URL`);
  return { id: new URL(url).host, url, healthPath };
}

/** The key is tried here. A bad key then stops this node with a clear error, and does not crash the proxy's thread. */
function readTls(
  options: Pick<Options<typeof settings>, typeof key>,
  key: 'tls' | 'backendTls',
): ConnectionOptions | undefined {
  const tls = options[key]?.addTLSOptions({});
  try {
    if (tls) createSecureContext(tls);
  } catch (error) {
    throw new Error(`${settings[key].label}: ${reasonOf(error)}`);
  }
  return tls;
}
