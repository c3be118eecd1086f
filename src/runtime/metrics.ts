/** The running nodes' figures, for Prometheus. They are read when it scrapes, so keeping them costs a node nothing. */
import type { Counter, Gauge } from 'prom-client';
import { join } from './listeners';

export type Labels = Record<string, string>;

export interface Metric {
  /** Without `headroom_`, and in Prometheus' style: `consumer_in_flight`, `proxy_requests_total`. A `_total` is a counter. */
  name: string;
  help: string;
  /** A value, or one for each set of labels. `undefined` while there is none. */
  value: number | undefined | [Labels, number][];
}

const sources = new Set<{ labels: Labels; read: () => Metric[] }>();

/** Adds a node's metrics to every scrape, until the returned function is called. */
export function exposeMetrics(labels: Labels, read: () => Metric[]): () => void {
  return join(sources, { labels, read });
}

export async function scrape(): Promise<{ contentType: string; body: string }> {
  const client = await import('prom-client');
  const registry = new client.Registry();
  for (const { labels: node, read } of sources) {
    for (const { name: shortName, help, value } of read()) {
      const name = `headroom_${shortName}`;
      const series: [Labels, number][] = typeof value === 'number' ? [[{}, value]] : (value ?? []);
      for (const [own, number] of series) {
        const labels = { ...node, ...own };
        const Kind = name.endsWith('_total') ? client.Counter : client.Gauge;
        const known = registry.getSingleMetric(name) as Counter | Gauge | undefined;
        const metric = known ?? new Kind({ name, help, labelNames: Object.keys(labels), registers: [registry] });
        if (Number.isFinite(number)) metric.inc(labels, number);
      }
    }
  }
  return { contentType: registry.contentType, body: await registry.metrics() };
}
