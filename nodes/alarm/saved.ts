/** An alarm node's list and history. They are saved at each change, separately from the much larger learned state. */
import * as v from 'valibot';
import { listEntrySchema, type AlarmList, type ListEntry } from '../../src/alarm/alarm-list';
import { parseInSlices } from '../../src/runtime/parse-in-slices';
import type { Memory } from '../kit/memory';

const VERSION = 1;
const stateSchema = v.object({ version: v.literal(VERSION), property: v.string(), entries: v.array(v.unknown()) });

/** If the node now watches another property, only its history is kept. */
export async function loadList(memory: Memory, property: string): Promise<ListEntry[]> {
  const restore = async (saved: unknown): Promise<ListEntry[]> => {
    const state = v.parse(stateSchema, saved);
    const entries = await parseInSlices(listEntrySchema, state.entries);
    return entries.filter((entry) => state.property === property || 'event' in entry);
  };
  return (await memory.load(restore)) ?? [];
}

export function saveList(memory: Memory, property: string, list: AlarmList): Promise<void> {
  return memory.save({ version: VERSION, property, entries: list.state() });
}
