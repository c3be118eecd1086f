import { Thread } from '../../runtime/thread';
import type { OutputLine } from '../types';
import type { RemoteProvider } from './remote';
import type { CpuReading, Listing, Provider, ProviderService, ProviderTraits, Version } from './types';

const TRAITS: Record<RemoteProvider['kind'], ProviderTraits> = {
  docker: { pollSeconds: 2, healedBy: 'fleet', keepsCount: false },
  kubernetes: { pollSeconds: 5, healedBy: 'provider', keepsCount: true },
  aws: { pollSeconds: 20, healedBy: 'shared', keepsCount: true },
};

/**
 * A provider that runs in a worker thread, which starts with the first call. Loading an SDK takes up to seconds, and
 * would hold up every flow for that long. A call that is given up ends the thread, and the next call starts another.
 */
export class ThreadedProvider implements Provider {
  readonly traits: ProviderTraits;
  private readonly thread: Thread<Required<ProviderService>, OutputLine>;
  private listener: ((output: OutputLine) => void) | undefined;

  constructor(remote: RemoteProvider) {
    this.traits = TRAITS[remote.kind];
    this.thread = new Thread(require.resolve('./worker'), {
      data: () => remote,
      onEvent: (line) => this.listener?.(line),
    });
  }

  list(signal: AbortSignal, watchOnly = false): Promise<Listing> {
    return this.thread.call('list', [watchOnly], { signal });
  }

  create(count: number, version: Version | undefined, signal: AbortSignal): Promise<void> {
    return this.thread.call('create', [count, version], { signal });
  }

  remove(id: string, graceSeconds: number, signal: AbortSignal): Promise<void> {
    return this.thread.call('remove', [id, graceSeconds], { signal });
  }

  measure(ids: string[], signal: AbortSignal): Promise<CpuReading[]> {
    return this.thread.call('measure', [ids], { signal });
  }

  onOutput(listener: (output: OutputLine) => void): void {
    this.listener = listener;
  }

  async removeAll(): Promise<void> {
    if (this.traits.healedBy === 'fleet') await this.thread.call('removeAll', []);
  }

  close(): Promise<void> {
    return this.thread.terminate();
  }
}
