import { once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { reasonOf } from '../../values';
import type { Load } from '../load/profiles';
import type { TraceOptions } from './parse';

/** CSV text, its bytes or its file, or an array. */
export type TraceSource = string | Uint8Array | { file: string } | unknown[];

export interface Job {
  /** Absent for an array, which follows in slices, the last one empty. */
  source?: Exclude<TraceSource, unknown[]>;
  options: TraceOptions;
}

export const MOST_ROWS = 2_000_000;
const MOST_MEGABYTES = 64;

/** Entries copied to the worker in one turn of the event loop. */
const SLICE = 5000;

export function checkSize(bytes: number): void {
  if (bytes > MOST_MEGABYTES * 2 ** 20) throw new Error(`it is over ${MOST_MEGABYTES} MB`);
}

/** Reads a trace in a worker thread. */
export async function readTrace(source: TraceSource, options: TraceOptions, signal: AbortSignal): Promise<Load> {
  let worker: Worker | undefined;
  try {
    const isArray = Array.isArray(source);
    if (isArray && source.length > MOST_ROWS) throw new Error(`it has over ${MOST_ROWS} rows`);
    if (typeof source === 'string' || source instanceof Uint8Array) checkSize(source.length);
    const job: Job = { source: isArray ? undefined : source, options };
    worker = new Worker(require.resolve('./worker'), { workerData: job });
    const answer = once(worker, 'message', { signal }) as Promise<[Load]>;
    const [[trace]] = await Promise.all([answer, isArray && feed(worker, source, signal)]);
    return trace;
  } catch (error) {
    throw new Error(`cannot read the trace: ${reasonOf(error)}`);
  } finally {
    await worker?.terminate();
  }
}

async function feed(worker: Worker, entries: unknown[], signal: AbortSignal): Promise<void> {
  for (let start = 0; start < entries.length && !signal.aborted; start += SLICE) {
    worker.postMessage(entries.slice(start, start + SLICE));
    await nextTurn();
  }
  worker.postMessage([]);
}
