/** The proxy's thread. */
import type { Socket } from 'node:net';
import { serve } from '../runtime/serve';
import type { ClientConnection } from './client-connection';
import { Counters } from './counters';
import { ProxyContext } from './context';
import { Listener } from './listener';
import type { ProxyEvent, ProxyService, WorkerData } from './types';

serve<WorkerData, ProxyEvent>(({ settings, backends, assignedPort, counters }, emit): ProxyService => {
  const clients = new Map<Socket, ClientConnection>();
  const context = new ProxyContext(settings, new Counters(counters), emit, clients);
  const listener = new Listener(context, clients, assignedPort);
  const { balancer } = context;
  balancer.route(backends);

  return {
    configure: (changed) => listener.configure(changed),
    route(routed, noBackendReason) {
      balancer.noBackendReason = noBackendReason;
      balancer.route(routed);
    },
    closeIdle: (id) => balancer.targets.find(({ backend }) => backend.id === id)?.closeIdle(),
    drained: (id) => balancer.drained(id),
    heartbeat(noBackendReason) {
      balancer.noBackendReason = noBackendReason;
      return new Map(balancer.targets.map(({ backend, outcomes }) => [backend.id, outcomes]));
    },
    close: () => listener.close(),
    finished: (graceSeconds) => listener.finished(graceSeconds),
  };
});
