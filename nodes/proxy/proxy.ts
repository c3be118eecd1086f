import { createSecureContext, type ConnectionOptions } from 'node:tls';
import type { Backend } from '../../src/fleet/router';
import { claim, closeUnclaimed, park } from '../../src/proxy/handover';
import type { Statistics } from '../../src/proxy/types';
import { brief, reasonOf } from '../../src/values';
import { defineNode } from '../kit/define';
import type { Options } from '../kit/settings';
import type { Status } from '../kit/status';
import { settings } from './settings';

export const proxyNode = defineNode({
  type: 'headroom-proxy',
  summary: "Spreads HTTP requests over a fleet's ready instances, or over fixed back ends.",
  labelledBy: 'port',
  outputs: ['statistics'],
  settings,

  setup: (red) => void red.events.on('flows:started', closeUnclaimed),

  start({ fleet, backends, ...options }, host) {
    if (!fleet && !backends.length) throw new Error('Choose a fleet, or list back ends');
    if (fleet && backends.length) throw new Error('Choose a fleet or list back ends, not both');
    const fixed = [...new Set(backends)].map(backendAt);
    const [tls, backendTls] = [readTls(options, 'tls'), readTls(options, 'backendTls')];
    if (tls && !tls.cert) throw new Error(`${settings.tls.label} needs a certificate and its key`);

    if (fleet?.rig.simulation) throw new Error('A simulated fleet serves no HTTP: drive it with a load node');

    const proxy = claim({ ...options, tls, backendTls });
    let listening = false;
    let failure = '';
    let latest: Statistics | undefined;
    const show = (): void => void (listening && showTraffic(host.status, proxy.backends, latest));

    host.status.waiting('starting');
    proxy
      .on('listening', () => {
        [listening, failure] = [true, ''];
        show();
      })
      .on('failed', (reason) => {
        if (reason !== failure) host.report(reason);
        [listening, failure] = [false, reason];
      })
      .on('routed', show)
      .on('statistics', (statistics) => {
        if (!listening) return;
        latest = statistics;
        show();
        host.send({ payload: statistics.rate, timestamp: Date.now(), proxy: structuredClone(statistics) });
      });
    const detach = fleet ? fleet.fleet.attach(proxy) : void proxy.route(fixed);

    return {
      async close(removed) {
        detach?.();
        proxy.removeAllListeners();
        if (removed) await proxy.close();
        else park(options.port, proxy);
      },
    };
  },
});

function backendAt(url: string): Backend {
  if (!URL.canParse(url)) throw new Error(`${settings.backends.label}: ${url} is not a valid URL`);
  return { id: new URL(url).host, url };
}

/** Tried here, so that a bad key stops this node with the cause rather than its thread over and over. */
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

function showTraffic(status: Status, routed: Backend[], statistics: Statistics | undefined): void {
  const { rate = 0, errors = 0, backends = [] } = statistics ?? {};
  const out = backends.filter(({ id, state }) => state === 'out' && routed.some((backend) => backend.id === id));
  const traffic = `${brief(rate)} requests/s${errors ? `, ${errors} failed` : ''}`;
  const total = `${routed.length} back end${routed.length === 1 ? '' : 's'}`;
  if (!routed.length) status.waiting(`listening, no back end is ready`);
  else if (out.length) status.waiting(`${traffic}, ${out.length} of ${total} out: ${out[0].reason}`);
  else status.ok(`${traffic}, ${total}`);
}
