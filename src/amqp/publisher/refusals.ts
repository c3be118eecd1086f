/** Where a message that the broker has refused waits, and for how long. All other messages go on. */
import { partsOfName } from '../../disk/protocol';
import { pagesOf } from '../../disk/reader';
import type { DiskStore } from '../../disk/store';
import { decodeMessage } from '../../disk/stored-message';
import type { Backoff } from '../../runtime/backoff';
import type { Lane } from './lane';
import type { Outbox } from './outbox';
import type { OutboxEntry } from './entry';
import type { Refusal, WaitingGroup } from './types';

/** Each lane is tried by itself, so more lanes would keep the broker busy. Further refused messages share one lane. */
const MAX_LANES = 1000;
/** The keys of the main lane are counted in this many pages, which is 20,000 messages or 20 MB. */
const MAX_COUNTED_PAGES = 10;

/** A try costs almost nothing, so a queue that appears gets its messages within seconds. */
const QUICK: Backoff = { first: 0.2, longest: 4 };
/**
 * Each try gives the exchange's other queues one more copy, because AMQP does not say which queue is full. Only one
 * message of the key is copied, while all of them wait, so the pause stays short enough to recover within a minute.
 */
const COPYING: Backoff = { first: 2, longest: 60 };
/** Only a change to the broker helps, and each try closes the channel. */
const SLOW: Backoff = { first: 60, longest: 3600 };

export function backoffFor({ of, mayHaveArrived }: Refusal): Backoff {
  if (of === 'message') return SLOW;
  return mayHaveArrived ? COPYING : QUICK;
}

/** A new connection may reach a broker that has been repaired. It ends the pauses after which a try does no harm. */
export function resumesOnConnect({ backoff }: Lane): boolean {
  return backoff === QUICK;
}

function holdsOneMessage({ list }: Lane): boolean {
  return partsOfName(list).kind === 'message';
}

/** Whether the refusal is about all the messages of the lane that it came from. */
export function concernsLane({ of }: Refusal, lane: Lane, hasFixedKey: boolean): boolean {
  return of === 'all' || holdsOneMessage(lane) || (of === 'key' && hasFixedKey);
}

/** The lane for what the refusal is about. */
export function sideLaneFor(
  outbox: Outbox,
  { position, outgoing: { routingKey } }: OutboxEntry,
  { of }: Refusal,
): Lane {
  const name = of === 'key' ? routingKey : `${position} ${routingKey}`;
  return (
    outbox.findLane(of, name) ?? (outbox.laneCount > MAX_LANES ? outbox.openLane('shared') : outbox.openLane(of, name))
  );
}

/** The waiting messages, by key. `reason` applies to the messages that the broker has not refused. */
export async function waitingGroupsOf(
  outbox: Outbox,
  store: DiskStore,
  fixedKey: string,
  reason: string,
): Promise<WaitingGroup[]> {
  const { main } = outbox;
  const groupOf = (lane: Lane): WaitingGroup => ({
    id: lane.reason && lane.list,
    routingKey: fixedKey || keyOf(lane),
    count: lane.length,
    reason: lane.reason ?? reason,
  });
  const groups = outbox.lanes.filter((lane) => fixedKey || !lane.isMain).map(groupOf);
  if (!fixedKey) {
    let uncounted = main.length;
    for (const [routingKey, count] of await countKeys(outbox, store)) {
      groups.push({ routingKey, count, reason: main.reason ?? reason });
      uncounted -= count;
    }
    groups.push({ count: uncounted, reason: main.reason ?? reason });
  }
  return groups.filter(({ count }) => count > 0);
}

function keyOf({ list }: Lane): string | undefined {
  const { kind, name } = partsOfName(list);
  if (kind === 'message') return name.slice(name.indexOf(' ') + 1);
  return kind === 'key' ? name : undefined;
}

async function countKeys(outbox: Outbox, store: DiskStore): Promise<Map<string, number>> {
  const { list, unread } = outbox.main;
  const keys = new Map<number, string>();
  for (const entry of outbox.entries) if (entry.list === list) keys.set(entry.position, entry.outgoing.routingKey);
  let pages = 0;
  for await (const records of unread ? pagesOf(store, list) : []) {
    for (const { position, bytes } of records) keys.set(position, decodeMessage(bytes).routingKey);
    if (++pages === MAX_COUNTED_PAGES) break;
  }
  const counts = new Map<string, number>();
  for (const key of keys.values()) counts.set(key, (counts.get(key) ?? 0) + 1);
  return counts;
}
