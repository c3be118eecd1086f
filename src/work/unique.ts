import type { Job } from './job';

/** The values of Unique by whose work is done. They outlive the engine. */
export interface DoneKeys {
  has(key: string): boolean;
  add(key: string): void;
  delete(key: string): void;
}

/** Unique by: of the jobs with one key, the first goes on, and the others are skipped while it is in work or done. */
export class Uniqueness {
  private readonly inWork = new Map<string, Job>();

  constructor(private readonly done: DoneKeys | undefined) {}

  /** Returns whether the job is to be worked on. */
  enter(job: Job): boolean {
    const key = job.keys.unique;
    if (key === undefined) return true;
    if (this.inWork.has(key) || this.done?.has(key)) return false;
    this.inWork.set(key, job);
    return true;
  }

  /** Also call it when a job begins to be stored for a retry. Otherwise the retry could be skipped as a repeat. */
  leave(job: Job, isDone: boolean): void {
    const key = job.keys.unique;
    if (key === undefined) return;
    if (this.inWork.get(key) === job) this.inWork.delete(key);
    if (isDone) this.done?.add(key);
    else if (!job.unsettled) this.done?.delete(key);
  }

  clear(): void {
    this.inWork.clear();
  }
}
