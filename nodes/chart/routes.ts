/** Serves the charts to the editor's sidebar, which asks only while it is in view. */
import type { ChartLog } from '../../src/chart/chart-log';
import type { ChartIndex } from '../../src/chart/types';
import { respondWith } from '../kit/endpoints';
import type { Red } from '../kit/red';

export interface ServedChart {
  title: string;
  log: ChartLog;
  /** Clears the chart, and the scores that its table came from. */
  clear(): Promise<unknown>;
}

/** By node id. An entry is kept at a redeploy, and is removed when its node is deleted or disabled. */
export const charts = new Map<string, ServedChart>();

export function serveCharts({ httpAdmin, auth }: Red): void {
  const read = auth.needsPermission('headroom-chart.read');
  const write = auth.needsPermission('headroom-chart.write');

  httpAdmin.get(
    '/headroom/charts',
    read,
    respondWith(() => [...charts].map(([id, { title, log }]): ChartIndex => ({ id, title, ...log.index(Date.now()) }))),
  );
  httpAdmin.get(
    '/headroom/charts/:id/run',
    read,
    respondWith(({ params, query: { name, topics } }) => {
      const wanted = typeof topics === 'string' ? topics.split(',').map(parseFloat) : undefined;
      return charts.get(params.id)?.log.run(typeof name === 'string' ? name : '', wanted);
    }),
  );
  httpAdmin.get(
    '/headroom/charts/:id/table',
    read,
    respondWith(({ params }) => charts.get(params.id)?.log.table.rows ?? []),
  );
  httpAdmin.delete('/headroom/charts/:id', write, ({ params }, response) => {
    void Promise.resolve(charts.get(params.id)?.clear()).then(() => response.sendStatus(204));
  });
}
