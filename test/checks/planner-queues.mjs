// Lists the seeded queues on which the planner breaks its property: node test/checks/planner-queues.mjs <first> <last>
import { faultsOf, overloadedWorkers, runWorkers } from '#support/queue-overloads';
import { plannerWith } from '#support/scaling';

const [first = 1, last = 200] = process.argv.slice(2).map(Number);
const groups = { 'all figures': { runs: 0, failed: 0 }, 'backlog alone': { runs: 0, failed: 0 } };
for (let seed = first; seed <= last; seed++) {
  const workers = overloadedWorkers(seed);
  const faults = faultsOf(workers, runWorkers(plannerWith(), workers));
  if (faults.length) console.log(`Seed ${seed}: ${faults.join('; ')}`);
  const group = groups[workers.fields ? 'backlog alone' : 'all figures'];
  group.runs++;
  group.failed += Number(faults.length > 0);
}
console.table(groups);
