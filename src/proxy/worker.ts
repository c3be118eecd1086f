/** The proxy's thread. Commands take effect in the order sent, so a `drain` always sees the `route` before it. */
import { parentPort, workerData, type MessagePort } from 'node:worker_threads';
import { Listener } from './listener';
import type { Command, Notice, WorkerData } from './types';

const port = parentPort as MessagePort;
const notify = (notice: Notice): void => port.postMessage(notice);

const { settings, backends, totals } = workerData as WorkerData;
const listener = new Listener(settings, totals, notify);
const { balancer } = listener.gateway;
balancer.route(backends);

port.on('message', (command: Command) => {
  switch (command.kind) {
    case 'configure':
      return listener.configure(command.settings);
    case 'route':
      return balancer.route(command.backends);
    case 'drain':
      return void balancer.drained(command.id).then(() => notify({ kind: 'done', ticket: command.ticket }));
    case 'close':
      listener.close();
      port.unref();
      return notify({ kind: 'done', ticket: command.ticket });
  }
});
