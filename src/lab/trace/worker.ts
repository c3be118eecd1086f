/** Reads one trace and ends. What it throws reaches the parent as the worker's error. */
import { readFileSync, statSync } from 'node:fs';
import { parentPort, workerData } from 'node:worker_threads';
import { parseTrace } from './parse';
import { checkSize, type Job } from './read';

const { source, options } = workerData as Job;

function answer(content: string | Uint8Array | unknown[]): void {
  const trace = parseTrace(content instanceof Uint8Array ? new TextDecoder().decode(content) : content, options);
  parentPort?.postMessage(trace, [trace.times.buffer, trace.levels.buffer] as ArrayBuffer[]);
}

if (source === undefined) {
  const slices: unknown[][] = [];
  parentPort?.on('message', (slice: unknown[]) => (slice.length > 0 ? slices.push(slice) : answer(slices.flat())));
} else if (typeof source === 'string' || source instanceof Uint8Array) {
  answer(source);
} else {
  const stats = statSync(source.file);
  if (!stats.isFile()) throw new Error('it is not a file');
  checkSize(stats.size);
  answer(readFileSync(source.file));
}
