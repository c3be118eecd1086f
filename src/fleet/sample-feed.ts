import type { FleetSample } from '../messages';
import { join } from '../runtime/listeners';
import type { Fleet, FleetWatcher } from './types';

/** Samples something live. However many ask at once, one measurement is under way, and each gets a copy of it. */
export class SampleFeed implements Pick<Fleet, 'sample' | 'watch'> {
  private readonly deliveries = new Set<() => Promise<void>>();
  private measuring: Promise<FleetSample | string> | undefined;

  /** `measure` gives a sample, or the reason why there is none. */
  constructor(private readonly measure: () => Promise<FleetSample | string>) {}

  async sample(): Promise<FleetSample | undefined> {
    const result = await this.share();
    return typeof result === 'string' ? undefined : result;
  }

  /** If a sample takes longer than the interval, the samples that are due meanwhile are skipped. */
  watch(interval: number, watcher: FleetWatcher): () => void {
    let busy = false;
    const deliver = async (): Promise<void> => {
      if (busy) return;
      busy = true;
      const result = await this.share().catch((error: Error) => error);
      busy = false;
      if (!this.deliveries.has(deliver)) return;
      if (result instanceof Error) watcher.failed(result);
      else if (typeof result === 'string') watcher.waiting(result);
      else watcher.sample(result);
    };
    const leave = join(this.deliveries, deliver);
    const timer = setInterval(() => void deliver(), interval * 1000);
    return () => {
      leave();
      clearInterval(timer);
    };
  }

  /** Gives every watcher an extra sample now. */
  deliverNow(): void {
    for (const deliver of this.deliveries) void deliver();
  }

  private async share(): Promise<FleetSample | string> {
    this.measuring ??= this.measure().finally(() => (this.measuring = undefined));
    return structuredClone(await this.measuring);
  }
}
