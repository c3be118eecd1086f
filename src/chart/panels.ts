/** The titles of the panels, in the order in which they are shown. */
export const PANELS = {
  cpu: 'CPU %',
  load: 'Load',
  wait: 'Wait, s',
  queue: 'Messages',
  instances: 'Instances',
  latency: 'Latency, ms',
  requests: 'Requests/s',
  rate: 'Messages/s',
  prefetch: 'Prefetch',
  measured: 'Measured',
  output: 'Output',
  value: 'Value',
} as const;
