import type { State } from '../../src/runtime/state-file';
import type { Memory } from './memory';

const SAVE_EVERY_MS = 60_000;

/**
 * Saves a node's state every minute. The function returned stops that, and saves once more. `state` may give `undefined`
 * when nothing has changed, which avoids needless writes to an SD card.
 */
export function keepSaving<Saved extends State>(memory: Memory, state: () => Saved | undefined): () => Promise<void> {
  const save = async (): Promise<void> => {
    const changed = state();
    await (changed ? memory.save(changed) : memory.retry());
  };
  const timer = setInterval(() => void save(), SAVE_EVERY_MS);
  return () => {
    clearInterval(timer);
    return save();
  };
}
