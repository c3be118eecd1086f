import type { Router } from '../../fleet/router';
import type { Observer } from './driver';
import { until } from './until';

const LISTEN_TIMEOUT_MS = 10_000;
const THIS_MACHINE = /^(localhost|127\.\d+\.\d+\.\d+|\[::1\])$/;

/**
 * The URL of a load on a fleet. If the fleet has a proxy, a path or a URL on this machine goes to the port on which that
 * proxy really listens. So the load never reaches another program that is using the configured port.
 */
export async function targetOf(
  url: string,
  routers: ReadonlySet<Router>,
  observer: Observer,
  signal: AbortSignal,
): Promise<string> {
  const isAbsolute = URL.canParse(url);
  const { hostname, port, pathname, search } = new URL(isAbsolute ? url : `http://localhost${url}`);
  if (isAbsolute && !(routers.size && THIS_MACHINE.test(hostname))) return url;

  const origins = (): URL[] => [...routers].flatMap((router) => (router.url ? new URL(router.url) : []));
  if (!origins().length) observer.waiting("waiting for the fleet's proxy");
  if (!(await until(() => origins().length > 0, LISTEN_TIMEOUT_MS, signal))) {
    throw new Error(
      routers.size
        ? "Give the fleet's proxy a free Port: it is not listening, so no load was sent"
        : 'Add a proxy to the fleet, or enter a whole URL',
    );
  }
  const { origin } = origins().find((proxy) => proxy.port === port) ?? origins()[0];
  return origin + pathname + search;
}
