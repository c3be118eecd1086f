/** Hands one node's requests to a thread in batches, and answers them in the order in which they came. */
import { setTimeout as sleep } from 'node:timers/promises';
import { Fifo } from '../../runtime/fifo';
import { reasonOf } from '../../values';
import type { ResultOrError } from './outcomes';

const MAX_WAITING = 100_000;
const MAX_WAITING_VALUES = 4_000_000;
/** A batch's answers leave in one turn of the event loop, so it is kept small. */
const BATCH_REQUESTS = 50;
const BATCH_VALUES = 50_000;
/** If a request has waited this long, samples arrive faster than they can be forecast. */
const BEHIND_AFTER_MS = 2000;
const CLOSING_MS = 5000;

interface Waiting<Request, Result> {
  request: Request;
  since: number;
  gatherMs: number;
  resolve(result: Result): void;
  reject(error: Error): void;
}

export interface Batching<Request, Result> {
  /** Runs the first requests, and at least one of them, and gives their outcomes. */
  run(requests: Request[]): Promise<ResultOrError<Result>[]>;
  /** How many values a request holds in memory while it waits, and how many pass to the thread and back. */
  heldBy(request: Request): number;
  passedBy(request: Request): number;
}

export class BatchQueue<Request, Result> {
  /** The oldest requests, from which the next batch is taken. The others wait in `later`. */
  private readonly next: Waiting<Request, Result>[] = [];
  private readonly later = new Fifo<Waiting<Request, Result>>();
  private held = 0;
  private working: Promise<void> | undefined;
  private closing = false;
  private lastBatchAt = -Infinity;

  constructor(private readonly batching: Batching<Request, Result>) {}

  get waiting(): number {
    return this.next.length + this.later.length;
  }

  get behind(): boolean {
    const oldest = this.next.at(0) ?? this.later.peek();
    return this.closing || (oldest !== undefined && performance.now() - oldest.since > BEHIND_AFTER_MS);
  }

  /** Throws if there is no room for a request that holds this many values. */
  checkRoom(values = 0): void {
    if (this.waiting < MAX_WAITING && this.held + values <= MAX_WAITING_VALUES) return;
    throw new Error(`Send fewer messages: they come faster than they can be forecast, and ${this.waiting} are waiting`);
  }

  /** The request may wait for others until `gatherMs` after the last batch began. */
  push(request: Request, gatherMs = 0): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.held += this.batching.heldBy(request);
      this.later.push({ request, since: performance.now(), gatherMs, resolve, reject });
      this.working ??= this.work();
    });
  }

  /** Answers what it can in a few seconds, and refuses the rest. */
  async close(): Promise<void> {
    this.closing = true;
    let timer: NodeJS.Timeout | undefined;
    await Promise.race([this.working, new Promise((resolve) => (timer = setTimeout(resolve, CLOSING_MS)))]);
    clearTimeout(timer);
    const stopped = new Error('The node stopped before this message was forecast');
    for (const waiting of [...this.next.splice(0), ...this.later.takeAll()]) waiting.reject(stopped);
  }

  private async work(): Promise<void> {
    while (this.waiting) {
      const delay = this.next.length ? 0 : this.lastBatchAt + this.later.peek()!.gatherMs - performance.now();
      if (delay >= 1 && this.waiting < BATCH_REQUESTS) await sleep(delay);
      this.lastBatchAt = performance.now();
      while (this.later.length && this.next.length < BATCH_REQUESTS) this.next.push(this.later.shift()!);
      const outcomes = await this.batching.run(this.batch()).catch((error) => [{ error: reasonOf(error) }]);
      for (const outcome of outcomes) {
        const waiting = this.next.shift();
        if (!waiting) break;
        this.held -= this.batching.heldBy(waiting.request);
        if ('error' in outcome) waiting.reject(new Error(outcome.error));
        else waiting.resolve(outcome.result);
      }
    }
    this.working = undefined;
  }

  private batch(): Request[] {
    const requests: Request[] = [];
    let values = 0;
    for (const { request } of this.next) {
      requests.push(request);
      if ((values += this.batching.passedBy(request)) > BATCH_VALUES) break;
    }
    return requests;
  }
}
