import type { Job } from './job';

/** The values of Unique by whose work is done. They outlive the engine. */
export interface DoneKeys {
  has(key: string): boolean;
  add(key: string): void;
  delete(key: string): void;
}

/** Unique by: of the jobs with one key, the first goes on, and the others are skipped while it is in hand or done. */
export class Uniqueness {
  private readonly inHand = new Map<string, Job>();

  constructor(private readonly done: DoneKeys | undefined) {}

  /** Returns whether the job is to be worked on. */
  enter(job: Job): boolean {
    const key = job.keys.unique;
    if (key === undefined) return true;
    if (this.inHand.has(key) || this.done?.has(key)) return false;
    this.inHand.set(key, job);
    return true;
  }

  /** Call it as soon as a job is being stored for a retry as well, or the retry could come back and be skipped as a repeat. */
  leave(job: Job, isDone: boolean): void {
    const key = job.keys.unique;
    if (key === undefined) return;
    if (this.inHand.get(key) === job) this.inHand.delete(key);
    if (isDone) this.done?.add(key);
    else if (!job.unsettled) this.done?.delete(key);
  }

  clear(): void {
    this.inHand.clear();
  }
}
