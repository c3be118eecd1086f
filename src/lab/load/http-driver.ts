import { withThread, type Thread } from '../../runtime/thread';
import type { Driver, Observer, Run, RequestTally } from './driver';
import type { ClientsService, HttpOptions, HttpRun, LoadProgress } from './http-types';
import { peakOf } from './profiles';

/** Each client holds a socket. */
export const MAX_CLIENTS = 10_000;

/** Sends a load's requests from a worker thread, which lives as long as the run. */
export class HttpDriver implements Driver {
  constructor(
    private readonly options: HttpOptions,
    /** It is called at the start of each run. */
    private readonly target: (observer: Observer, signal: AbortSignal) => string | Promise<string>,
  ) {}

  async drive({ load }: Run, observer: Observer, signal: AbortSignal): Promise<RequestTally> {
    const peak = Math.round(peakOf(load));
    if (peak > MAX_CLIENTS) {
      throw new Error(`Set a Peak: the trace reaches ${peak} clients, and the limit for a URL is ${MAX_CLIENTS}`);
    }
    const run: HttpRun = { ...this.options, url: await this.target(observer, signal), load };

    const play = async (thread: Thread<ClientsService, LoadProgress>): Promise<RequestTally> => {
      signal.throwIfAborted();
      const stop = (): void => void thread.call('stop', []).catch(() => {});
      signal.addEventListener('abort', stop);
      try {
        return await thread.call('play', []);
      } finally {
        signal.removeEventListener('abort', stop);
      }
    };
    return withThread(require.resolve('./http-worker'), play, {
      data: () => run,
      onEvent: (progress) => observer.progress(...progress),
    });
  }
}
