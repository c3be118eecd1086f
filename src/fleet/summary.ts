/** A fleet's instances as samples, proxies and the editor see them. */
import type { FleetState, InstanceState } from '../messages';
import { routable } from './core/health';
import type { Member } from './core/member';
import type { OutputLog } from './output-log';
import type { Backend } from './router';

export interface InstanceDetails {
  id: string;
  state: InstanceState;
  cpu: number | undefined;
  ageSeconds: number;
  lastOutput: string | undefined;
}

type Counts = Pick<FleetState, 'ready' | 'booting' | 'unhealthy' | 'draining' | 'instances'>;

export function countsOf(members: Member[]): Counts {
  const counts = { ready: 0, booting: 0, unhealthy: 0, draining: 0 };
  for (const { state } of members) counts[state]++;
  const instances = members.map(({ id, state, reading, url }) => ({ id, state, cpu: reading?.cpu, url }));
  return { ...counts, booting: counts.booting + counts.unhealthy, instances };
}

export function backendsOf(members: Member[], healthPath: string): Backend[] {
  return routable(members).flatMap(({ id, url }) => (url ? { id, url, healthPath, checkedByFleet: true } : []));
}

export function detailsOf(members: Member[], output: OutputLog, now: number): InstanceDetails[] {
  return members.map(({ id, state, reading, bornAt }) => ({
    id,
    state,
    cpu: reading?.cpu,
    ageSeconds: Math.round(now - bornAt),
    lastOutput: output.lastLines(id).at(-1),
  }));
}
