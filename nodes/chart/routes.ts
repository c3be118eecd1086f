/** Serves the charts to the editor's sidebar, which asks only while it is in view. */
import type { History } from '../../src/chart/history';
import type { ChartIndex } from '../../src/chart/types';
import type { Red } from '../kit/red';

/** By node id. An entry outlives a redeploy, and goes when its node is deleted. */
export const charts = new Map<string, { title: string; history: History }>();

export function serveCharts({ httpAdmin, auth }: Red): void {
  const read = auth.needsPermission('headroom-chart.read');

  httpAdmin.get('/headroom/charts', read, (_request, response) => {
    response.json([...charts].map(([id, { title, history }]): ChartIndex => ({ id, title, ...history.index() })));
  });
  httpAdmin.get('/headroom/charts/:id/run', read, ({ params, query }, response) => {
    const run = charts.get(params.id)?.history.run(typeof query.name === 'string' ? query.name : '');
    response.json(run ?? null);
  });
  httpAdmin.get('/headroom/charts/:id/table', read, ({ params }, response) => {
    response.json(charts.get(params.id)?.history.rows ?? []);
  });
  httpAdmin.delete('/headroom/charts/:id', auth.needsPermission('headroom-chart.write'), ({ params }, response) => {
    charts.get(params.id)?.history.reset();
    response.sendStatus(204);
  });
}
