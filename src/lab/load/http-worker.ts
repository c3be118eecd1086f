/** The clients of one run. As in the Proliot paper, each sends its next request only when its last is answered. */
import { createHistogram } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, type Dispatcher } from 'undici';
import { serve } from '../../runtime/serve';
import { Random } from '../random';
import type { RequestTally } from './driver';
import type { ClientsService, HttpRun, LoadProgress } from './http-types';
import { levelAt } from './profiles';

const TICK_MS = 100;

/** Without this pause, clients with no think time would retry a closed port as fast as the CPU allows. */
const REST_AFTER_FAILURE_MS = 100;

class Clients implements ClientsService {
  private readonly random = new Random(1);
  private readonly microseconds = createHistogram();
  private readonly statuses: Record<string, number> = {};
  /** The numbers of the clients that run. Those from `wanted` up leave after their current request. */
  private readonly running = new Set<number>();
  private wanted = 0;
  private inFlight = 0;
  private failed = 0;
  private stopped = false;

  constructor(
    private readonly run: HttpRun,
    private readonly report: (progress: LoadProgress) => void,
  ) {}

  async play(): Promise<RequestTally> {
    const { load } = this.run;
    const duration = load.repeat ? Infinity : load.seconds;
    const began = performance.now();
    for (;;) {
      const seconds = Math.min(duration, (performance.now() - began) / 1000);
      const over = seconds >= duration;
      if (this.stopped || (over && this.inFlight === 0)) return this.tally(seconds);

      this.wanted = over ? 0 : Math.round(levelAt(load, seconds));
      for (let number = 0; number < this.wanted; number++) if (!this.running.has(number)) void this.client(number);
      this.report([seconds, this.wanted, this.failed]);
      await sleep(TICK_MS);
    }
  }

  stop(): void {
    this.stopped = true;
  }

  private tally(seconds: number): RequestTally {
    const { microseconds, failed, statuses } = this;
    const { count, mean } = microseconds;
    const [response, p95] = count ? [mean / 1000, microseconds.percentile(95) / 1000] : [null, null];
    return { seconds, requests: count + failed, failed, response, p95, statuses };
  }

  private async client(number: number): Promise<void> {
    const { url, method, headers, body, think, timeout } = this.run;
    const { origin, pathname, search } = new URL(url);
    const request = { path: pathname + search, method: method as Dispatcher.HttpMethod, headers, body: body || null };
    const connection = new Client(origin, { connectTimeout: timeout * 1000, headersTimeout: 0, bodyTimeout: 0 });
    this.running.add(number);

    // Clients that began together would otherwise stay in step, and arrive in bursts.
    await sleep(think * 1000 * this.random.uniform());
    while (number < this.wanted) {
      const sent = performance.now();
      this.inFlight++;
      const outcome = await exchange(connection, request, timeout);
      this.inFlight--;

      this.statuses[outcome] = (this.statuses[outcome] ?? 0) + 1;
      const served = typeof outcome === 'number' && outcome < 400;
      if (served) this.microseconds.record(Math.ceil((performance.now() - sent) * 1000) || 1);
      else this.failed++;

      const rest = Math.max(think * 1000, served ? 0 : REST_AFTER_FAILURE_MS);
      if (rest > 0) await sleep(rest);
    }
    this.running.delete(number);
    await connection.destroy();
  }
}

/** Resolves with the status once the whole body has come, or with the code of the error. */
function exchange(connection: Client, request: Dispatcher.DispatchOptions, timeout: number): Promise<number | string> {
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

serve<HttpRun, LoadProgress>((run, report) => new Clients(run, report));
