import type { Memory } from './define';

const SAVE_EVERY_MS = 60_000;

/** Saves a node's state every minute. The function returned stops that, and saves once more. */
export function keepSaving(memory: Memory, state: () => unknown): () => Promise<void> {
  const timer = setInterval(() => void memory.save(state()), SAVE_EVERY_MS);
  return () => {
    clearInterval(timer);
    return memory.save(state());
  };
}
