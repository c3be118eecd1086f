import type { FleetSample } from '../messages';
import type { FleetWatcher } from './types';

/** Samples every `interval` real seconds, until the returned function is called. A slow sample skips turns. */
export function watchByTimer(
  interval: number,
  sample: () => Promise<FleetSample | undefined>,
  watcher: FleetWatcher,
  whyNone: () => string,
): () => void {
  let busy = false;
  let ended = false;
  const take = async (): Promise<void> => {
    busy = true;
    try {
      const taken = await sample();
      if (ended) return;
      if (taken) watcher.sample(structuredClone(taken));
      else watcher.waiting(whyNone());
    } catch (error) {
      if (!ended) watcher.failed(error as Error);
    } finally {
      busy = false;
    }
  };
  const timer = setInterval(() => void (busy || take()), interval * 1000);
  return () => {
    ended = true;
    clearInterval(timer);
  };
}
