/** What a fleet's sample, or a decision made on it, puts on a chart. */
import type { Message } from '../messages';
import { isRecord, parseNumber, readNumber, shorten } from '../values';
import type { Additions } from './additions';
import { PANELS } from './panels';

type Fields = Record<string, unknown>;

const fieldsOf = (part: unknown): Fields | undefined => (isRecord(part) ? part : undefined);

export function addFleet(additions: Additions, msg: Message): void {
  const fleet = fieldsOf(msg.fleet) ?? {};
  const decision = fieldsOf(msg.decision);
  const queue = fieldsOf(fleet.queue);
  const load = fieldsOf(decision?.readings)?.load;

  if (queue) addQueue(additions, queue, decision);
  else if (load !== undefined) additions.point(PANELS.load, 'load', 'signal', load);
  else addCpu(additions, msg, fleet, decision);

  addInstances(additions, msg, fleet, decision);
  addRequests(additions, fieldsOf(fleet.requests));
}

function addCpu(additions: Additions, msg: Message, fleet: Fields, decision?: Fields): void {
  const panel = PANELS.cpu;
  const cpu = decision ? decision.cpu : readNumber(msg.payload);
  // An empty fleet's 0 % is not a reading. A repeated reading is skipped, since some providers measure only every few minutes.
  const reading = (value: unknown): unknown => (fleet.ready === 0 ? null : fleet.cpuStale === true ? undefined : value);

  additions.point(panel, 'CPU', 'signal', reading(cpu));
  additions.point(panel, 'aged', 'smoothed', reading(msg.smoothed));
  additions.forecast(panel, 'forecast', msg.forecast);
  additions.point(panel, 'upper threshold', 'guide', decision?.upper);
  additions.point(panel, 'lower threshold', 'guide', decision?.lower);
}

function addQueue(additions: Additions, queue: Fields, decision?: Fields): void {
  additions.point(PANELS.queue, 'backlog', 'signal', queue.backlog);
  additions.point(PANELS.queue, 'in progress', 'signal', queue.inProgress);
  additions.point(PANELS.wait, 'estimated wait', 'signal', decision?.wait);
  additions.point(PANELS.wait, 'promise', 'guide', decision?.maxWait);
  additions.point(PANELS.rate, 'arrived', 'signal', queue.arrived);
  additions.point(PANELS.rate, 'finished', 'signal', queue.finished);
}

/** Requests are drawn only if the sample has the full readings of a proxy or a simulator. */
function addRequests(additions: Additions, requests?: Fields): void {
  if (requests?.concurrency === undefined) return;
  additions.point(PANELS.latency, 'latency', 'signal', requests.latency ?? null);
  additions.point(PANELS.requests, 'offered', 'signal', requests.offered);
  additions.point(PANELS.requests, 'served', 'signal', requests.served);
}

function addInstances(additions: Additions, msg: Message, fleet: Fields, decision?: Fields): void {
  const panel = PANELS.instances;
  // A dry run's report has an event for its payload.
  const decided = decision && parseNumber(fieldsOf(msg.payload)?.wanted ?? msg.payload);
  const wanted = decided ?? (fleet.shadow === true ? fleet.wanted : undefined);

  additions.point(panel, 'ready', 'count', fleet.ready);
  additions.point(panel, 'wanted', 'wanted', wanted);
  additions.point(panel, 'demand', 'signal', decision?.demand);
  additions.forecast(panel, 'demand forecast', decision?.outlook);

  const from = (parseNumber(fleet.ready) ?? 1) + (parseNumber(fleet.booting) ?? 0);
  // In a dry run the same change is decided at every sample, and only a new one is marked.
  if (decided === undefined || decided === from || (fleet.shadow === true && decided === fleet.wanted)) return;
  const isOverridden = decision?.to !== undefined && decision.to !== decided;
  const reason = isOverridden ? 'changed by the flow' : decision?.reason;
  const text = `${from} → ${decided}${typeof reason === 'string' ? `: ${shorten(reason, 300)}` : ''}`;
  additions.mark = { panel, time: additions.time, kind: decided > from ? 'up' : 'down', text };
}
