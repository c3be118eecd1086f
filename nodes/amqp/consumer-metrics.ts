import type { Progress } from '../../src/amqp/consumer/progress';
import type { Results } from '../../src/messages';
import type { Metric } from '../../src/runtime/metrics';

type Row = [name: string, help: string, value: Metric['value']];

export interface ConsumerTotals {
  released: number;
  parked: number;
}

/** `progress` is absent while the consumer is not connected. */
export function consumerMetrics(progress: Progress | undefined, totals: ConsumerTotals, results: Results): Metric[] {
  const byResult = Object.entries(results).map(([result, count]): [{ result: string }, number] => [
    { result },
    count as number,
  ]);
  const rows: Row[] = [
    ['connected', '1 while the consumer is connected to its queue.', progress ? 1 : 0],
    ['held', 'Deliveries that have failed and are still unacked.', progress?.aside],
    ['parked', 'Messages in the parked queue.', progress?.parked],
    ['service_down', '1 while the service gets only probes.', progress && (progress.outage ? 1 : 0)],
    ['deliveries_total', 'Deliveries released into the flow.', totals.released],
    ['results_total', 'Deliveries settled, by result: accepted, refused or failed.', byResult],
    ['given_up_total', 'Messages that were parked, or rejected in place of that.', totals.parked],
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
