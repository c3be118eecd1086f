/** Whether a new version answers with more errors than the old: a one-sided test of two proportions. */
import type { Outcomes } from '../../health/fault';

export type Answers = Pick<Outcomes, 'served' | 'failed'>;

/** In standard errors. The test is repeated throughout a rollout, so the threshold is far higher than for a single test. */
const WORSE_Z = 3.5;
/** In standard errors: 95 % for one test. A trial goes on while the new version looks this much worse. */
const DOUBTFUL_Z = 1.645;
/** The normal approximation is useless for fewer errors. */
export const MIN_ERRORS = 3;
/** Under heavy traffic any difference is significant, so a difference below one percentage point is ignored. */
export const MIN_DIFFERENCE = 0.01;

export function errorRate({ served, failed }: Answers): number {
  return failed / (served + failed);
}

export function compareErrors(next: Answers, previous: Answers): 'no worse' | 'doubtful' | 'worse' {
  const nextCount = next.served + next.failed;
  const previousCount = previous.served + previous.failed;
  if (!nextCount || !previousCount) return 'no worse';

  const difference = errorRate(next) - errorRate(previous);
  if (difference < MIN_DIFFERENCE) return 'no worse';

  const pooled = (next.failed + previous.failed) / (nextCount + previousCount);
  const z = difference / Math.sqrt(pooled * (1 - pooled) * (1 / nextCount + 1 / previousCount));
  if (z > WORSE_Z && next.failed >= MIN_ERRORS) return 'worse';
  return z > DOUBTFUL_Z ? 'doubtful' : 'no worse';
}
