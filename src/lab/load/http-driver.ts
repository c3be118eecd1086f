import { Worker } from 'node:worker_threads';
import type { Driver, Observer, Run, Tally } from './driver';
import { peakOf, type Load } from './profiles';

/** Each client holds a socket. */
export const MOST_CLIENTS = 10_000;

export interface HttpOptions {
  url: string;
  method: string;
  headers: Record<string, string>;
  body: string;
  /** Seconds that a client rests between an answer and its next request. */
  think: number;
  timeout: number;
}

export interface Job extends HttpOptions {
  load: Load;
}

export type Report = { progress: Parameters<Observer['progress']> } | { tally: Tally };

/** Sends a load's requests from a worker thread, which lives as long as the run. */
export class HttpDriver implements Driver {
  constructor(private readonly options: HttpOptions) {}

  async drive({ load }: Run, observer: Observer, signal: AbortSignal): Promise<Tally> {
    const peak = Math.round(peakOf(load));
    if (peak > MOST_CLIENTS) {
      throw new Error(`the trace reaches ${peak} clients, and a URL takes ${MOST_CLIENTS} at most: set a Peak`);
    }
    const worker = new Worker(require.resolve('./http-worker'), {
      workerData: { ...this.options, load } satisfies Job,
    });
    const stop = (): void => worker.postMessage('stop');
    signal.addEventListener('abort', stop);
    try {
      return await new Promise((resolve, reject) => {
        worker.on('error', reject);
        worker.on('message', (report: Report) => {
          if ('tally' in report) resolve(report.tally);
          else observer.progress(...report.progress);
        });
      });
    } finally {
      signal.removeEventListener('abort', stop);
      await worker.terminate();
    }
  }
}
