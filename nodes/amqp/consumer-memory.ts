/** What a consumer keeps over a restart: the state of its queue, and the keys that Unique by has seen done. */
import * as v from 'valibot';
import { freshState, restoreState, type QueueMemory, type QueueState } from '../../src/amqp/consumer/state';
import { systemClock } from '../../src/runtime/clock';
import { DoneKeySegments } from '../../src/work/done-keys';
import type { Host } from '../kit/define';
import type { Memory } from '../kit/memory';
import type { ConsumerSettings } from './consumer-settings';

export interface ConsumerMemory extends QueueMemory {
  doneKeys: DoneKeySegments | undefined;
  /** Saves once more. */
  close(): Promise<void>;
}

/** What has changed is saved this often, so a crash repeats at most this much of a stream, or of the done keys. */
const SAVE_EVERY_MS = 1000;

const savedKeys = v.object({
  version: v.literal(1),
  subject: v.string(),
  keys: v.array(v.tuple([v.string(), v.number()])),
});

export async function loadMemory(
  { uniqueBy, uniqueFor, store }: ConsumerSettings,
  host: Host,
): Promise<ConsumerMemory> {
  const memory = host.memory();
  const state = (await memory.load(restoreState)) ?? freshState();
  const doneKeys = uniqueBy ? new DoneKeySegments(uniqueFor, systemClock) : undefined;
  const segment = (index: number): Memory => host.memory(store, `unique${index}`);
  for (let index = 0; doneKeys; index++) {
    const saved = await segment(index).load((found) => v.parse(savedKeys, found));
    if (!saved) break;
    // The values of another property say nothing about this one.
    doneKeys.restore(saved.subject === uniqueBy ? saved.keys : []);
  }

  let savedState = JSON.stringify(state);
  const save = async (): Promise<void> => {
    const changes = doneKeys?.takeChanges() ?? [];
    const writes = changes.map(([index, keys]) => segment(index).save({ version: 1, subject: uniqueBy, keys }));
    const text = JSON.stringify(state);
    if (text !== savedState) writes.push(memory.save(JSON.parse((savedState = text)) as QueueState));
    await Promise.all([...writes, memory.written]);
  };
  const timer = setInterval(() => void save(), SAVE_EVERY_MS);
  const close = (): Promise<void> => {
    clearInterval(timer);
    return save();
  };
  return { state, doneKeys, save, close };
}
