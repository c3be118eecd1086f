import type { Labels, Metric } from '../runtime/metrics';
import type { Fleet, FleetEvent } from './types';

/** Counts the fleet's events from now on, and gives the function that reads its metrics. */
export function watchMetrics(fleet: Fleet): () => Metric[] {
  const events: Partial<Record<FleetEvent['event'], number>> = { ready: 0, removed: 0, failed: 0 };
  fleet.onEvent(({ event }) => (events[event] = (events[event] ?? 0) + 1));

  return () => {
    const { ready, booting, unhealthy = 0, draining, min, max, bootSeconds, warning, instances } = fleet.state();
    const states = { ready, booting: booting - unhealthy, unhealthy, draining };
    const cpus = instances.flatMap(({ state, cpu }) => (state === 'ready' ? (cpu ?? []) : []));
    const cpu = cpus.length ? cpus.reduce((sum, value) => sum + value) / cpus.length : undefined;
    return [
      { name: 'fleet_instances', help: 'Instances, by state.', value: labelled('state', states) },
      { name: 'fleet_wanted_instances', help: 'The count that was last asked for.', value: fleet.wanted },
      { name: 'fleet_min_instances', help: 'The lower limit.', value: min },
      { name: 'fleet_max_instances', help: 'The upper limit.', value: max },
      { name: 'fleet_started', help: '1 unless the fleet is stopped or unused.', value: Number(fleet.started) },
      { name: 'fleet_warning', help: '1 while the fleet is not as asked, and says why.', value: Number(!!warning) },
      {
        name: 'fleet_boot_seconds',
        help: 'The time from asking for an instance until it is ready.',
        value: bootSeconds,
      },
      { name: 'fleet_cpu_percent', help: 'The mean CPU of the ready instances, as last read.', value: cpu },
      { name: 'fleet_events_total', help: 'Lifecycle events, by kind.', value: labelled('event', events) },
    ];
  };
}

function labelled(label: string, values: Record<string, number>): [Labels, number][] {
  return Object.entries(values).map(([key, value]) => [{ [label]: key }, value]);
}
