/** What a message asks of a fleet. */
import type { Message } from '../messages';
import { clamp, describe, isClock, isRecord, parseNumber, readNumber } from '../values';
import { setsLimits } from './operator-limits';
import type { Cause, Fleet } from './types';

export type Instruction =
  { action: 'start' | 'stop' } | { action: 'replace'; id: string } | { action: 'resize'; count: number; cause: Cause };

const INCREMENTS: Record<string, number> = { allocate: 1, deallocate: -1 };

/** In a `dryRun` a decision to change nothing counts too, since what it wants is shown. */
export function readInstruction(msg: Message, fleet: Fleet, dryRun: boolean): Instruction | undefined {
  const text = typeof msg.payload === 'string' ? msg.payload.trim() : '';
  const word = text.toLowerCase();
  // An inject node that sets limits has a timestamp as its payload by default.
  if (word === 'none' || (setsLimits(msg) && ((msg.payload ?? '') === '' || isClock(msg.payload)))) return undefined;
  if (word === 'start' || word === 'stop') return { action: word };
  if (/^replace(\s|$)/.test(word)) return { action: 'replace', id: readId(text.slice('replace'.length).trim(), fleet) };

  const decision = isRecord(msg.decision) ? msg.decision : undefined;
  const overridden = decision?.to !== undefined && parseNumber(msg.payload) !== decision.to;
  // A sleeping fleet runs an instance while a new version is on trial. A decision to keep that one is a decision to wake.
  const keepsTrialInstance = fleet.wanted === 0 && Number(decision?.to) > 0;
  const changesNothing = decision?.action === 'none' && !overridden && !dryRun && !keepsTrialInstance;
  // A decision can be on its way as the fleet is stopped.
  if (decision && (!fleet.started || changesNothing)) return undefined;

  const isIncrement = Object.hasOwn(INCREMENTS, word);
  const asked = isIncrement ? fleet.wanted + INCREMENTS[word] : readCount(msg);
  if (!fleet.started) throw new Error('the fleet is stopped: send start first');

  // A fleet that was found above its maximum can be brought down a step at a time.
  const { min, max } = fleet.state();
  const count = clamp(asked, min, decision ? max : Math.max(max, fleet.wanted));
  if (!decision)
    return {
      action: 'resize',
      count,
      cause: {
        by: 'command',
        reason: `a message asked for ${isIncrement ? word : asked}`,
        increment: INCREMENTS[word],
      },
    };

  const reason = overridden ? `the flow changed the decision to ${asked}` : decision.reason;
  return {
    action: 'resize',
    count,
    cause: { by: 'decision', reason: typeof reason === 'string' ? reason : undefined },
  };
}

/** Whether a decision rests on a sample of another fleet. A count that the flow has changed is the user's own. */
export function isForAnotherFleet({ decision, fleet: sampled, payload }: Message, fleetId: string): boolean {
  if (!isRecord(decision) || !isRecord(sampled) || sampled.id === undefined || sampled.id === fleetId) return false;
  return parseNumber(payload) === undefined || parseNumber(payload) === decision.to;
}

function readCount({ payload, fleet: sampled }: Message): number {
  if (parseNumber(payload) === undefined) {
    const choices = 'a count, allocate, deallocate, replace and an id, start or stop';
    throw new Error(`msg.payload must be ${choices}, but is ${describe(payload)}`);
  }
  const count = readNumber(payload, 'msg.payload', 0);
  if (Number.isInteger(count)) return count;
  const hint = sampled ? ': wire a decider or a planner between the monitor and the allocator' : '';
  throw new Error(`a count must be a whole number, but is ${count}${hint}`);
}

function readId(id: string, fleet: Fleet): string {
  const ids = fleet.state().instances.map((instance) => instance.id);
  if (ids.includes(id)) return id;
  const advice = ids.length ? `Name an instance, as in "replace ${ids[0]}"` : 'There is nothing to replace';
  throw new Error(id ? `${advice}: this fleet has no ${describe(id)}` : advice);
}
