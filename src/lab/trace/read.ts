/** Reads traces in a worker thread. */
import { withThread, type Thread } from '../../runtime/thread';
import { checkRows, checkSize } from './limits';
import type { Trace, TraceOptions } from './parse';
import type { Preview } from './preview-types';
import type { CsvSource, TraceService } from './worker';

export type TraceSource = CsvSource | unknown[];

/** Entries copied to the worker in one turn of the event loop. */
const SLICE_LENGTH = 5000;

const inWorker = <Result>(use: (thread: Thread<TraceService>) => Promise<Result>): Promise<Result> =>
  withThread(require.resolve('./worker'), use);

export function readTrace(source: TraceSource, options: TraceOptions, signal: AbortSignal): Promise<Trace> {
  return inWorker(async (thread) => {
    if (typeof source === 'string' || source instanceof Uint8Array) checkSize(source.length);
    if (!Array.isArray(source)) return thread.call('parse', [source, options], { signal });

    checkRows(source.length);
    for (let start = 0; start < source.length; start += SLICE_LENGTH) {
      await thread.call('append', [source.slice(start, start + SLICE_LENGTH)], { signal });
    }
    return thread.call('parse', [undefined, options], { signal });
  });
}

export function readPreview(file: string, options: TraceOptions): Promise<Preview> {
  return inWorker((thread) => thread.call('preview', [{ file }, options]));
}
