/** Feeds one node's requests to the workers, and answers them in the order in which they came. */
import { reasonOf } from '../../values';
import type { History, Window } from '../history';
import type { Method } from '../method';
import type { Model } from '../model';
import { joinPool, runBatch } from './pool';
import type { Job, Outcome, Result } from './worker';

const MOST_WAITING = 100_000;
const MOST_ARRAY_VALUES = 2_000_000;
/** A batch's answers leave in one turn of the event loop, so it is kept small. */
const BATCH_JOBS = 50;
const BATCH_VALUES = 50_000;
/** A request that has waited this long shows that samples are outrunning the fits. */
const PATIENCE_MS = 2000;
/** How many samples of a series one fit may then serve. */
const MOST_REUSES = 500;
const CLOSING_MS = 5000;

export type Answer = Result['prediction'] & { reused?: true };

interface Request {
  window?: Window;
  /** Absent for an array, which belongs to no series. */
  history?: History;
  /** Its place among the samples of `history`. */
  sample: number;
  since: number;
  resolve(answer: Answer | null): void;
  reject(error: Error): void;
}

/**
 * Every sample gets a fit of its own while the workers keep up. When they fall behind, a sample that already has a
 * successor waiting is forecast from its own values with its series' latest model, which is a hundred times cheaper.
 */
export class Forecaster {
  private readonly leavePool = joinPool();
  private readonly fits = new WeakMap<History, { model: Model; sample: number }>();
  /** The queue is `next`, then `later`. Two arrays, because taking from the front of a long one copies it. */
  private next: Request[] = [];
  private later: Request[] = [];
  private arrayValues = 0;
  private working: Promise<void> | undefined;
  private closing = false;

  constructor(private readonly method: Method) {}

  get waiting(): number {
    return this.next.length + this.later.length;
  }

  get behind(): boolean {
    const oldest = this.next.at(-1) ?? this.later.at(0);
    return this.closing || (oldest !== undefined && performance.now() - oldest.since > PATIENCE_MS);
  }

  /** Throws if there is no room for another request. Ask before recording its sample. */
  checkRoom(arrayLength = 0): void {
    if (this.waiting < MOST_WAITING && this.arrayValues + arrayLength <= MOST_ARRAY_VALUES) return;
    throw new Error(`Messages are arriving faster than they can be forecast: ${this.waiting} are waiting`);
  }

  /** Without a `window` the answer is `null`, but it still waits for its turn. */
  forecast(window?: Window, history?: History): Promise<Answer | null> {
    return new Promise((resolve, reject) => {
      if (!window && !this.working) return resolve(null);
      if (!history) this.arrayValues += window?.to ?? 0;
      this.later.push({ window, history, sample: history?.samples ?? 0, since: performance.now(), resolve, reject });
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
    for (const request of [...this.next.splice(0).reverse(), ...this.later.splice(0)]) request.reject(stopped);
    await this.leavePool();
  }

  private async work(): Promise<void> {
    while (this.waiting) {
      if (!this.next.length) [this.next, this.later] = [this.later.reverse(), []];
      const jobs = this.batch();
      const outcomes = await (jobs.length
        ? runBatch({ method: this.method, jobs }).catch((error) => [{ error: reasonOf(error) }])
        : new Promise<Outcome[]>((resolve) => setImmediate(resolve, [])));
      this.settle(outcomes, jobs);
    }
    this.working = undefined;
  }

  private batch(): Job[] {
    const { behind } = this;
    const jobs: Job[] = [];
    let size = 0;
    for (const { window, history, sample } of this.next.slice(-BATCH_JOBS).reverse()) {
      if (!window) continue;
      const fit = behind && history && sample < history.samples ? this.fits.get(history) : undefined;
      const model = fit && sample > fit.sample && sample <= fit.sample + MOST_REUSES ? fit.model : undefined;
      jobs.push({ series: new Float64Array(window.source.slice(window.from, window.to)), model });
      size += (model ? 1 : 10) * (window.to - window.from) + 3 * this.method.horizon;
      if (size > BATCH_VALUES) break;
    }
    return jobs;
  }

  /** Answers requests from the head of the queue, as far as there are outcomes for them. */
  private settle(outcomes: Outcome[], jobs: Job[]): void {
    for (let count = 0, done = 0; count < BATCH_JOBS && this.next.length; count++) {
      if (this.next.at(-1)?.window && done === outcomes.length) return;
      const request = this.next.pop() as Request;
      if (request.window) this.answer(request, outcomes[done], jobs[done++]);
      else request.resolve(null);
    }
  }

  private answer(request: Request, outcome: Outcome, job: Job): void {
    const { history, sample } = request;
    if (!history) this.arrayValues -= job.series.length;
    if ('error' in outcome) return request.reject(new Error(outcome.error));
    if (history && outcome.model && !job.model) this.fits.set(history, { model: outcome.model, sample });
    request.resolve(job.model ? { ...outcome.prediction, reused: true } : outcome.prediction);
  }
}
