import type { Fleet } from '../../src/fleet/types';
import { isCommand, type Message } from '../../src/messages';
import { clamp, describe, isRecord, parseNumber, readNumber } from '../../src/values';
import { defineNode } from '../kit/define';
import { config, flag } from '../kit/settings';
import { failureOf, fleet } from './fleet';

const STEPS: Record<string, number> = { allocate: 1, deallocate: -1 };

export const allocator = defineNode({
  type: 'headroom-allocator',
  summary: 'Adds instances to a fleet and removes them, draining each before it goes.',
  input: 'a decision, a count, allocate, deallocate, start or stop',
  outputs: ['lifecycle events'],
  settings: {
    fleet: config(fleet, { label: 'Fleet', help: 'The fleet to resize.', required: true }),
    dryRun: flag({ label: 'Dry run', help: 'Say what would be done, and change nothing.' }),
  },
  start({ fleet: { fleet, rig }, dryRun }, host) {
    const { status } = host;
    let rehearsed: string | number | undefined;
    const show = (): void => (fleet.started ? status.ok(() => summaryOf(fleet)) : status.idle('stopped: send start'));
    show();
    const unlisten = fleet.onEvent(({ event, timestamp, ...instance }) => {
      if (event === 'failed') host.report(failureOf(instance));
      else show();
      host.send({ topic: event, payload: { event, ...instance }, timestamp });
    });

    return {
      input(msg, send) {
        if (isCommand(msg)) return;
        const order = readOrder(msg, fleet);
        if (order !== undefined && !dryRun) {
          if (typeof order === 'number') fleet.resize(order);
          else fleet[order]();
          show();
        } else if (order !== undefined && order !== rehearsed) {
          const reason = `would ${typeof order === 'number' ? `resize to ${order}` : order}`;
          rehearsed = order;
          status.waiting(`dry run: ${reason}`);
          send({ ...msg, topic: 'dry-run', payload: { event: 'dry-run', reason } });
        }
        if (typeof msg.timestamp === 'number') rig.simulation?.proceed(msg.timestamp);
      },
      close: unlisten,
    };
  },
});

/** What a message asks of the fleet, if anything. */
function readOrder(
  { payload, decision, fleet: sampled }: Message,
  fleet: Fleet,
): 'start' | 'stop' | number | undefined {
  const word = typeof payload === 'string' ? payload.trim().toLowerCase() : '';
  if (word === 'start' || word === 'stop') return word;
  // A decision can be on its way as the fleet is stopped.
  if (word === 'none' || (isRecord(decision) && (decision.action === 'none' || !fleet.started))) return undefined;
  const isStep = Object.hasOwn(STEPS, word);
  if (!isStep && parseNumber(payload) === undefined) {
    throw new Error(`msg.payload must be a count, allocate, deallocate, start or stop, but is ${describe(payload)}`);
  }
  const count = isStep ? fleet.wanted + STEPS[word] : readNumber(payload, 'msg.payload', 0);
  if (!Number.isInteger(count)) {
    const hint = sampled ? ': wire a decider or a planner between the monitor and the allocator' : '';
    throw new Error(`a count must be a whole number, but is ${count}${hint}`);
  }
  if (!fleet.started) throw new Error('the fleet is stopped: send start first');
  const { min, max } = fleet.state();
  const wanted = clamp(count, min, max);
  return wanted === fleet.wanted && isStep ? undefined : wanted;
}

function summaryOf(fleet: Fleet): string {
  const { ready, booting, draining } = fleet.state();
  return `${ready} ready${booting ? `, ${booting} booting` : ''}${draining ? `, ${draining} draining` : ''}`;
}
