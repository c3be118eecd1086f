/** Exports with a row for each event. Their tags, such as a status or a thread's name, look like series and are not. */
import type { Column } from './column';

export interface EventLog {
  /** The heading of the one column that names series. */
  series: string;
  /** A second heading, by which the export is known. */
  telltale: string;
  /** The heading of the values, where most of them may be text. */
  values?: string;
  /** The heading of a column that is the same whatever the row's series. */
  shared?: string;
  /** The series whose rows count events, and so give a load when each second's are added up. */
  counters?: string[];
}

const EVENT_LOGS: Record<string, EventLog> = {
  k6: { series: 'metric_name', telltale: 'metric_value', counters: ['http_reqs', 'iterations', 'ws_msgs_sent'] },
  JMeter: { series: 'label', telltale: 'elapsed', shared: 'allThreads' },
  'Home Assistant': { series: 'entity_id', telltale: 'last_changed', values: 'state' },
};

export function eventLogOf(columns: Column[]): EventLog | undefined {
  const headings = columns.map(({ heading }) => heading);
  return Object.values(EVENT_LOGS).find(
    ({ series, telltale }) => headings.includes(series) && headings.includes(telltale),
  );
}
