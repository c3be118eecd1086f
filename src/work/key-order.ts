import type { Job } from './job';
import { LinkedList } from './linked-list';

/** Order by key: one job with a key has its turn, until it has left the queue. The others with that key wait `behind` it. */
export class KeyOrder {
  private readonly turns = new Map<string, { job: Job; behind: LinkedList<Job> }>();
  private count = 0;

  /** How many jobs are `behind`. */
  get size(): number {
    return this.count;
  }

  /** Returns whether it is the job's turn. */
  enter(job: Job): boolean {
    const key = job.keys.order;
    if (key === undefined) return true;
    const turn = this.turns.get(key);
    if (!turn) {
      this.turns.set(key, { job, behind: new LinkedList() });
      return true;
    }
    job.state = 'behind';
    turn.behind.push(job);
    this.count++;
    return false;
  }

  /** Returns the job whose turn it is after this one. */
  leave(job: Job): Job | undefined {
    const key = job.keys.order;
    const turn = key === undefined ? undefined : this.turns.get(key);
    if (turn?.job !== job) return undefined;
    const next = turn.behind.first;
    if (!next) return void this.turns.delete(key!);
    next.leaveList();
    this.count--;
    return (turn.job = next);
  }

  /** How many wait behind these jobs. */
  countBehind(jobs: LinkedList<Job>): number {
    if (!this.count) return 0;
    const behind = ({ keys: { order } }: Job): number =>
      order === undefined ? 0 : (this.turns.get(order)?.behind.size ?? 0);
    return jobs.toArray().reduce((sum, job) => sum + behind(job), 0);
  }

  /** Takes out the jobs that are `behind`. */
  clear(): Job[] {
    const jobs = [...this.turns.values()].flatMap(({ behind }) => behind.toArray());
    this.turns.clear();
    this.count = 0;
    return jobs;
  }
}
