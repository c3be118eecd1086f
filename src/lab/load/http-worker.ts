/** The clients of one run. As in the Proliot paper, each sends its next request only when its last is answered. */
import { createHistogram } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import { Client, type Dispatcher } from 'undici';
import { Random } from '../random';
import type { Job, Report } from './http-driver';
import { levelAt } from './profiles';

const TICK_MS = 100;

/** Without it, clients that do not think would spin against a closed port. */
const REST_AFTER_FAILURE_MS = 100;

const { load, url, method, headers, body, think, timeout } = workerData as Job;
const { origin, pathname, search } = new URL(url);
const request = { path: pathname + search, method: method as Dispatcher.HttpMethod, headers, body: body || null };

const duration = load.repeat ? Infinity : load.seconds;
const began = performance.now();
const random = new Random(1);
const microseconds = createHistogram();
const statuses: Record<string, number> = {};
/** The numbers of the clients that run. Those from `wanted` up leave after their current request. */
const running = new Set<number>();
let wanted = 0;
let inFlight = 0;
let failed = 0;

/** Resolves with the status once the whole body has come, or with the code of the error. */
function exchange(connection: Client): Promise<number | string> {
  return new Promise((resolve) => {
    let status = 0;
    let abort: (() => void) | undefined;
    const end = (outcome: number | string): void => {
      clearTimeout(deadline);
      resolve(outcome);
    };
    const deadline = setTimeout(() => {
      end('timeout');
      abort?.();
    }, timeout * 1000);
    connection.dispatch(request, {
      onConnect: (cancel) => (abort = cancel),
      onHeaders: (code) => Boolean((status = code)),
      onData: () => true,
      onComplete: () => end(status),
      onError: (error: NodeJS.ErrnoException) => end(error.code ?? error.name),
    });
  });
}

async function client(number: number): Promise<void> {
  running.add(number);
  const connection = new Client(origin, { connectTimeout: timeout * 1000, headersTimeout: 0, bodyTimeout: 0 });
  // Clients that began together would otherwise stay in step, and arrive in bursts.
  await sleep(think * 1000 * random.uniform());
  while (number < wanted) {
    const sent = performance.now();
    inFlight++;
    const outcome = await exchange(connection);
    inFlight--;
    statuses[outcome] = (statuses[outcome] ?? 0) + 1;
    const served = typeof outcome === 'number' && outcome < 400;
    if (served) microseconds.record(Math.ceil((performance.now() - sent) * 1000) || 1);
    else failed++;
    const rest = Math.max(think * 1000, served ? 0 : REST_AFTER_FAILURE_MS);
    if (rest > 0) await sleep(rest);
  }
  running.delete(number);
  await connection.destroy();
}

function elapsed(): number {
  return Math.min(duration, (performance.now() - began) / 1000);
}

function report(message: Report): void {
  parentPort?.postMessage(message);
}

function finish(): void {
  const { count, mean } = microseconds;
  const [response, p95] = count ? [mean / 1000, microseconds.percentile(95) / 1000] : [null, null];
  report({ tally: { seconds: elapsed(), requests: count + failed, failed, response, p95, statuses } });
}

function tick(): void {
  const seconds = elapsed();
  const over = seconds >= duration;
  wanted = over ? 0 : Math.round(levelAt(load, seconds));
  for (let number = 0; number < wanted; number++) if (!running.has(number)) void client(number);
  if (over && inFlight === 0) return finish();
  report({ progress: [seconds, wanted, failed] });
  setTimeout(tick, TICK_MS);
}

parentPort?.once('message', finish);
tick();
