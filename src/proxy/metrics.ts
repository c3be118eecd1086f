import type { Labels, Metric } from '../runtime/metrics';
import type { ReverseProxy } from './proxy';

export function metricsOf(proxy: ReverseProxy): Metric[] {
  const { offered, served, failed, milliseconds, requestSeconds } = proxy.totals();
  const { waiting, streams } = proxy.occupancy();
  const perBackend = (read: (id: string) => number): [Labels, number][] =>
    proxy.backends.map(({ id }) => [{ backend: id }, read(id)]);

  return [
    { name: 'proxy_listening', help: '1 while the proxy listens on its port.', value: Number(Boolean(proxy.url)) },
    {
      name: 'proxy_requests_total',
      help: 'Requests that have arrived, without those of uptime monitors.',
      value: offered,
    },
    { name: 'proxy_served_total', help: 'Requests that a back end has answered below 500.', value: served },
    { name: 'proxy_failed_total', help: 'Requests that a back end has answered with 5xx.', value: failed },
    {
      name: 'proxy_response_seconds_total',
      help: 'The sum of the response times of the served requests.',
      value: milliseconds / 1000,
    },
    {
      name: 'proxy_in_flight_seconds_total',
      help: 'Time that requests have spent at back ends. Its rate is the concurrency.',
      value: requestSeconds,
    },
    { name: 'proxy_waiting', help: 'Requests that are waiting for a back end.', value: waiting },
    { name: 'proxy_streams', help: 'Open WebSockets and event streams.', value: streams },
    {
      name: 'proxy_backend_up',
      help: '0 while a back end is taken out, and otherwise 1.',
      value: perBackend((id) => Number(!proxy.faults.get(id)?.out)),
    },
    {
      name: 'proxy_backend_failures_total',
      help: "A back end's 5xx answers, timeouts and broken connections.",
      value: perBackend((id) => proxy.outcomes(id).failed),
    },
  ];
}
