import { askFor, hasWork, holdOrWake, type Policy } from './sample';

/**
 * Guards a policy that decides on the CPU alone from samples that have no CPU reading. It wakes an empty fleet when work
 * comes, and keeps the last instance while there is work.
 */
export function onCpuReadings(policy: Policy): Policy {
  return {
    decide(sample, msg) {
      if (sample.queue) throw new Error('use the planner, or choose KEDA: this policy needs a CPU, and got a backlog');
      if (!sample.ready) return holdOrWake(sample, 'No instance is ready');
      if (sample.cpuStale) return holdOrWake(sample, 'There is no new CPU reading');

      const result = policy.decide(sample, msg);
      if (result.count > 0 || !hasWork(sample)) return result;
      return askFor(sample, 1, `${result.decision.reason}, but the last instance has work`);
    },
  };
}
