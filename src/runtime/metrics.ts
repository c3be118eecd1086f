/** The running nodes' figures, for Prometheus. They are read when it scrapes, so keeping them costs a node nothing. */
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
  const families = new Map<string, { help: string; series: [Labels, number][] }>();
  for (const { labels: node, read } of sources) {
    for (const { name, help, value } of read()) {
      const series: [Labels, number][] = typeof value === 'number' ? [[{}, value]] : (value ?? []);
      if (series.length && !families.has(name)) families.set(name, { help, series: [] });
      for (const [own, number] of series) families.get(name)!.series.push([{ ...node, ...own }, number]);
    }
  }
  for (const [name, { help, series }] of families) {
    // Some nodes have a label, such as `topic`, that others lack.
    const labelNames = [...new Set(series.flatMap(([labels]) => Object.keys(labels)))];
    const Kind = name.endsWith('_total') ? client.Counter : client.Gauge;
    const metric = new Kind({ name: `headroom_${name}`, help, labelNames, registers: [registry] });
    for (const [labels, number] of series) if (Number.isFinite(number)) metric.inc(labels, number);
  }
  return { contentType: registry.contentType, body: await registry.metrics() };
}
