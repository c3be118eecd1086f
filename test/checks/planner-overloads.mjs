// Counts the seeded overloads in which the planner breaks its property: node test/checks/planner-overloads.mjs <first> <last>
import { faultsOf, overloadedService, runOverload } from '#support/overloads';
import { plannerWith } from '#support/scaling';

const [first = 1, last = 200] = process.argv.slice(2).map(Number);
const groups = {};
for (let seed = first; seed <= last; seed++) {
  const service = overloadedService(seed);
  const faults = faultsOf(service, runOverload(plannerWith(), service));
  if (faults.length) console.log(`Seed ${seed}: ${faults.join('; ')}`);
  const speed = service.slots / service.serviceSeconds < 3 ? 'under 3 a second' : '3 a second or more';
  const name = `${speed}, ${service.bottleneck === Infinity ? 'no' : 'shared'} bottleneck`;
  groups[name] ??= { runs: 0, failed: 0 };
  groups[name].runs++;
  groups[name].failed += Number(faults.length > 0);
}
console.table(groups);
