import type { Metric } from '../../src/runtime/metrics';
import type { Progress } from '../../src/work/engine';
import type { Totals } from '../../src/work/tally';

type Row = [name: string, help: string, value: Metric['value']];

/** The `condition` is text while the consumer is not connected. */
export function consumerMetrics(condition: Progress | string, totals: Totals, givenUp: number): Metric[] {
  const progress = typeof condition === 'string' ? undefined : condition;
  const byResult = Object.entries(totals.results).map(([result, count]): [{ result: string }, number] => [
    { result },
    count,
  ]);
  const rows: Row[] = [
    ['connected', '1 while the consumer is connected to its queue.', progress ? 1 : 0],
    ['held', 'Deliveries that have failed and are still unacked.', progress?.held],
    ['retrying', 'Messages that wait at the broker for a retry.', progress?.retrying],
    ['parked', 'Messages in the parked queue.', progress?.parked],
    ['service_down', '1 while the service gets only probes.', progress && (progress.outage ? 1 : 0)],
    ['deliveries_total', 'Deliveries released into the flow.', totals.released],
    ['results_total', 'Deliveries settled, by result: accepted, refused, failed or parked.', byResult],
    ['given_up_total', 'Messages that were parked, or rejected instead of being parked.', givenUp],
    ['skipped_total', 'Repeats that Unique by has acked.', totals.skipped],
  ];
  return [...sampleMetrics(progress), ...rows.map(metricOf)];
}

/** What a simulated consumer has as well. */
export function sampleMetrics(state: Pick<Progress, 'prefetch' | 'inFlight' | 'backlog'> | undefined): Metric[] {
  const rows: Row[] = [
    ['prefetch', 'The most deliveries in the flow at once.', state?.prefetch],
    ['in_flight', 'Deliveries in the flow.', state?.inFlight],
    ['backlog', 'Messages not yet released into the flow.', state?.backlog],
  ];
  return rows.map(metricOf);
}

function metricOf([name, help, value]: Row): Metric {
  return { name: `consumer_${name}`, help, value };
}
