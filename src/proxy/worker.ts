/** The proxy's thread. */
import { serve } from '../runtime/serve';
import { Counters } from './counters';
import { Gateway } from './gateway';
import { Listener } from './listener';
import type { ProxyEvent, ProxyService, WorkerData } from './types';

serve<WorkerData, ProxyEvent>(({ settings, backends, assignedPort, counters }, emit): ProxyService => {
  const gateway = new Gateway(settings, new Counters(counters), emit);
  const listener = new Listener(gateway, assignedPort);
  const { balancer } = gateway;
  balancer.route(backends);

  return {
    configure: (changed) => listener.configure(changed),
    route(routed, absence) {
      balancer.absence = absence;
      balancer.route(routed);
    },
    closeIdle: (id) => balancer.targets.find(({ backend }) => backend.id === id)?.closeIdle(),
    drained: (id) => balancer.drained(id),
    heartbeat(absence) {
      balancer.absence = absence;
      return new Map(balancer.targets.map(({ backend, outcomes }) => [backend.id, outcomes]));
    },
    close: () => listener.close(),
    finished: (graceSeconds) => listener.finished(graceSeconds),
  };
});
