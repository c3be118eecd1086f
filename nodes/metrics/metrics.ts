import { join } from '../../src/runtime/listeners';
import { scrape } from '../../src/runtime/metrics';
import { reasonOf } from '../../src/values';
import { defineNode, type Host } from '../kit/define';

const PATH = '/headroom/metrics';

/** The endpoint answers only while one of these nodes runs. */
const running = new Set<Host>();

export const metricsNode = defineNode({
  type: 'headroom-metrics',
  summary: 'Lets Prometheus read the metrics of all Headroom nodes.',
  outputs: [],
  settings: {},

  setup({ httpAdmin, auth }) {
    httpAdmin.get(PATH, auth.needsPermission('headroom-metrics.read'), (_request, response) => {
      if (!running.size) return response.sendStatus(404);
      scrape().then(
        ({ contentType, body }) => {
          response.setHeader('content-type', contentType).end(body);
          for (const { status } of running) status.ok(`scraped at ${new Date().toTimeString().slice(0, 8)}`);
        },
        (error) => {
          response.sendStatus(500);
          for (const host of running) host.report(`The metrics could not be read: ${reasonOf(error)}`);
        },
      );
    });
  },

  start(_options, host) {
    const root = host.red.settings.httpAdminRoot ?? '/';
    if (root === false) throw new Error('Set httpAdminRoot in settings.js: the metrics are served under it');
    host.status.waiting(`waiting for a scrape of ${root.replace(/\/$/, '')}${PATH}`);
    return { close: join(running, host) };
  },
});
