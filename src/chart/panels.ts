/** The titles of a loop's panels, in the order in which they are shown. */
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
} as const;
