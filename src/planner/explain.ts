/** Turns a plan into a decision, whose reason gives the cause first and then what follows from it. */
import { askFor, type PolicyResult, type Sample } from '../scaling/sample';
import { counted, rounded } from '../scaling/words';
import { briefSeconds } from '../values';
import type { Demand } from './demand/types';
import { quantile } from './forecast/errors';
import type { Expectation } from './forecast/forecast';

export interface Plan {
  count: number;
  /** What decided the count, if the forecast alone did not. */
  cause?: string | undefined;
}

export interface Findings {
  demand: Demand;
  expected: Expectation;
  /** Seconds that the forecast looks ahead, and that the last job in a queue will wait. */
  horizon: number;
  wait: number | undefined;
}

export function explain(sample: Sample, plan: Plan, findings: Findings): PolicyResult {
  const { demand, expected, horizon, wait = 0 } = findings;
  const { capacity, backlog } = demand;
  const { value, spread, errors } = expected;
  const bound = (share: number): number => Math.max(0, value + spread * quantile(errors, share)) / capacity;
  const timestamp = sample.timestamp + horizon * 1000;
  const outlook = { timestamp, value: value / capacity, lower: bound(0.1), upper: bound(0.9) };
  const instances = demand.load / capacity;

  const cause = plan.cause ?? describeDemand(findings, outlook.upper);
  const result = askFor(sample, plan.count, `${cause}, so ${describeEffect(sample, plan.count)}`);
  const { decision } = result;
  Object.assign(decision, {
    demand: Math.max(instances, demand.unprovenInstances ?? 0),
    outlook,
    capacity: sample.ready,
  });
  if (backlog) Object.assign(decision, { wait, maxWait: backlog.maxWait });

  const isShort = plan.count > sample.max && (backlog ? wait > backlog.maxWait : instances > sample.max);
  const warning = demand.warning ?? (isShort ? `raise the fleet's Max: ${sample.max} are too few` : undefined);
  if (warning) decision.warning = warning;
  return result;
}

function describeDemand({ demand, horizon, wait }: Findings, highest: number): string {
  const { load, capacity, backlog, idle } = demand;
  if (idle) return backlog ? 'No job waits' : 'There is no work';
  if (backlog) {
    const waiting = wait
      ? `Jobs wait about ${briefSeconds(wait)} (the limit is ${briefSeconds(backlog.maxWait)})`
      : 'No job waits';
    return `${waiting}, and new jobs keep ${counted(load, 'worker')} busy`;
  }
  const now = `The load fills ${counted(load / capacity, 'instance')}`;
  return highest > load / capacity + 0.1 ? `${now} and may reach ${rounded(highest)} in ${briefSeconds(horizon)}` : now;
}

function describeEffect({ ready, booting }: Sample, count: number): string {
  const present = ready + booting;
  if (!count) return present ? 'the fleet goes to sleep' : 'the fleet stays asleep';
  if (count === present) return `the fleet stays at ${count}`;
  return `${counted(count, 'instance')} ${count === 1 ? 'is' : 'are'} ${count > present ? 'needed' : 'enough'}`;
}
