import type { FleetSample } from '../messages';
import type { Fleet, FleetWatcher } from './types';

/** Samples something live. However many ask at once, one measurement is under way, and each gets a copy of it. */
export class Sampler implements Pick<Fleet, 'sample' | 'watch'> {
  private measuring: Promise<FleetSample | undefined> | undefined;

  constructor(
    private readonly measure: () => Promise<FleetSample | undefined>,
    private readonly whyNone: () => string,
  ) {}

  async sample(): Promise<FleetSample | undefined> {
    return structuredClone(await (this.measuring ??= this.measure().finally(() => (this.measuring = undefined))));
  }

  /** A slow sample skips turns. */
  watch(interval: number, watcher: FleetWatcher): () => void {
    let busy = false;
    let ended = false;
    const take = async (): Promise<void> => {
      busy = true;
      try {
        const taken = await this.sample();
        if (ended) return;
        if (taken) watcher.sample(taken);
        else watcher.waiting(this.whyNone());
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
}
