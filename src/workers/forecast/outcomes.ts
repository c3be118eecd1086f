import { reasonOf } from '../../values';

export type ResultOrError<Result> = { result: Result } | { error: string };

/** After this long a worker answers with the jobs that it has done, so that results flow out steadily. */
const SLICE_MS = 10;

/** Does the first jobs, and at least one. A job that fails does not stop the others. */
export function outcomesOf<Job, Result>(jobs: Job[], run: (job: Job) => Result): ResultOrError<Result>[] {
  const deadline = performance.now() + SLICE_MS;
  const outcomes: ResultOrError<Result>[] = [];
  for (const job of jobs) {
    try {
      outcomes.push({ result: run(job) });
    } catch (error) {
      outcomes.push({ error: reasonOf(error) });
    }
    if (performance.now() > deadline) break;
  }
  return outcomes;
}
