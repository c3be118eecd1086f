/** An alarm node's status, its metrics, and its answer to the sidebar. */
import type { AlarmList } from '../../src/alarm/alarm-list';
import { ALARM_EVENTS, ALARM_KINDS, ALARM_STATES, type AlarmOverview, type AlarmRow } from '../../src/messages/alarm';
import type { Labels, Metric } from '../../src/runtime/metrics';
import type { Status } from '../kit/status';

const MAX_SIDEBAR_ROWS = 200;

/** Red is for a node that cannot work, so alarms that wait for an operator are yellow. */
export function showStatus(status: Status, rows: AlarmRow[], topics: number): void {
  const [first] = rows;
  if (!first && !topics) return status.idle('no samples yet');
  if (!first) return status.ok(`no alarms · ${topics} topic${topics === 1 ? '' : 's'}`);
  const text = `${rows.length} alarm${rows.length === 1 ? '' : 's'} · ${[first.topic, first.kind].join(' ').trim()}`;
  status.waiting(first.state === 'unacknowledged' ? text : `${text} (${first.state})`);
}

export function metricsOf(list: AlarmList, rows: AlarmRow[], topics: number): Metric[] {
  const listed = ALARM_KINDS.flatMap((kind) =>
    ALARM_STATES.map((state): [Labels, number] => [
      { kind, state },
      rows.filter((row) => row.kind === kind && row.state === state).length,
    ]),
  );
  const events = ALARM_KINDS.flatMap((kind) =>
    ALARM_EVENTS.map((event): [Labels, number] => [{ kind, event }, list.countOf(kind, event)]),
  );
  return [
    { name: 'alarm_listed', help: 'Alarms in the list, by kind and state.', value: listed },
    { name: 'alarm_events_total', help: 'Alarms raised, cleared, acknowledged and shelved.', value: events },
    { name: 'alarm_topics', help: 'Topics that are watched.', value: topics },
  ];
}

export function overviewOf(list: AlarmList, rows: AlarmRow[], events: number): AlarmOverview {
  return { count: rows.length, rows: rows.slice(0, MAX_SIDEBAR_ROWS), history: list.history().slice(0, events) };
}
