/** The workers that all forecasters share. One starts only when the others are busy. */
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import type { Batch, Outcome } from './worker';

/** More than one even on one core, so that a slow seasonal fit does not hold up a scaling loop. */
const MOST_WORKERS = 4;
const LONGEST_FIT_SECONDS = 60;

const workers = new Set<Worker>();
const idle: Worker[] = [];
const turns: (() => void)[] = [];
let users = 0;

/** Joins the pool. The function returned leaves it, and the last to leave stops the workers. */
export function joinPool(): () => Promise<unknown> {
  users++;
  return () => Promise.all(--users ? [] : [...workers].map(retire));
}

/** The outcomes of the first jobs of the batch: at least one. */
export async function runBatch(batch: Batch): Promise<Outcome[]> {
  while (!idle.length && workers.size >= MOST_WORKERS) await new Promise<void>((resume) => turns.push(resume));
  const worker = idle.pop() ?? hire();
  const overdue = new AbortController();
  const timer = setTimeout(() => overdue.abort(), LONGEST_FIT_SECONDS * 1000).unref();
  try {
    worker.postMessage(batch);
    const [outcomes] = (await once(worker, 'message', { signal: overdue.signal })) as [Outcome[]];
    idle.push(worker);
    return outcomes;
  } catch (error) {
    void retire(worker);
    if (!overdue.signal.aborted) throw error;
    throw new Error(`The fit took over ${LONGEST_FIT_SECONDS} s: use a shorter history, season or order`);
  } finally {
    clearTimeout(timer);
    turns.shift()?.();
  }
}

function hire(): Worker {
  // The arima package prints as it fits, which must not reach Node-RED's log.
  const worker = new Worker(require.resolve('./worker'), { stdout: true, stderr: true });
  for (const stream of [worker.stdout, worker.stderr]) stream.resume();
  workers.add(worker);
  return worker.on('error', () => void retire(worker));
}

function retire(worker: Worker): Promise<number> {
  workers.delete(worker);
  if (idle.includes(worker)) idle.splice(idle.indexOf(worker), 1);
  return worker.terminate();
}
