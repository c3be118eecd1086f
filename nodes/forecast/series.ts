/** What `arima` and `aging` share: where the value is read, and series that outlive the node. */
import { Topics, type Entry } from '../../src/forecast/topics';
import { isRecord } from '../../src/values';
import type { Host } from '../kit/define';
import { keepSaving } from '../kit/saving';
import { text } from '../kit/settings';

const VERSION = 1;

export const MOST_TOPICS = 10_000;

export const propertySetting = text({
  label: 'Property',
  help: 'The message property that holds the value, such as payload.temperature.',
  default: 'payload',
});

/** Restores a node's series, and saves them every minute and on `close`. Those of another property are dropped. */
export async function keepTopics<Series>(
  host: Host,
  { property, store }: { property: string; store: string },
  create: () => Series,
  limit = MOST_TOPICS,
): Promise<{ topics: Topics<Series>; close: () => Promise<void> }> {
  const memory = host.memory(store);
  const saved = await memory.load((state) => state);
  const usable = isRecord(saved) && saved.version === VERSION && saved.property === property;
  const topics = new Topics(create, limit, usable ? (saved.entries as [string, Entry<Series>][]) : []);
  host.status.idle(topics.entries.size ? `${topics.entries.size} series kept` : 'no samples yet');
  return { topics, close: keepSaving(memory, () => ({ version: VERSION, property, entries: [...topics.entries] })) };
}

/** A status text, followed by its topic if it has one. */
export function about(topic: string, status: string): string {
  return topic ? `${status} · ${topic}` : status;
}
