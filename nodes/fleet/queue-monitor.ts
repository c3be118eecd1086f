import { NOT_STARTED, QueueMonitor } from '../../src/fleet/queue-monitor';
import type { Fleet } from '../../src/fleet/types';
import type { FleetSample } from '../../src/messages';
import { brief } from '../../src/values';
import { broker } from '../amqp/broker';
import { defineNode } from '../kit/define';
import { config, text } from '../kit/settings';
import type { Status } from '../kit/status';
import { fleet } from './fleet';
import { intervalSetting, passSamples } from './monitor';

export const queueMonitor = defineNode({
  type: 'headroom-queue-monitor',
  summary: 'Samples a fleet of workers with the RabbitMQ queue that they empty, for a planner.',
  icon: 'monitor',
  labelledBy: 'queue',
  input: 'anything: sample now',
  outputs: ['a fleet sample'],
  settings: {
    fleet: config(fleet, { label: 'Fleet', help: 'The workers.', required: true }),
    broker: config(broker, { label: 'Broker', help: 'Where the queue is. A simulated fleet needs none.' }),
    queue: text({
      label: 'Queue',
      help: 'The queue that the workers take their jobs from. It is never declared here.',
    }),
    interval: intervalSetting(5),
  },
  start({ fleet: { fleet, rig }, broker, queue, interval }, host) {
    if (rig.simulation) {
      return passSamples(fleet, interval, host, (sample) => {
        showQueue(host.status, sample);
        return rig.mark(sample);
      });
    }
    if (broker && 'local' in broker)
      throw new Error("Choose a RabbitMQ as Broker: a fleet's workers cannot reach a queue of This machine");
    if (!broker || 'simulation' in broker) throw new Error('Choose a RabbitMQ as Broker, or a simulated fleet');
    if (!queue) throw new Error('Queue is required');

    const monitor = new QueueMonitor(fleet, broker, queue, (error) => host.report(error));
    let logged: string | undefined;
    const samples = passSamples(samplesOf(monitor, host.status), interval, host, (sample) => {
      const { managementProblem: problem } = monitor;
      if (problem && problem !== logged) host.log(`Only the backlog is known, without the management API: ${problem}`);
      logged = problem;
      showQueue(host.status, sample, problem);
      return rig.mark(sample);
    });

    return {
      input: samples.input,
      close() {
        samples.close();
        return monitor.close();
      },
    };
  },
});

/** A message that asks for a sample connects the monitor. Until it is connected, its status is grey. */
function samplesOf(monitor: QueueMonitor, status: Status): Pick<Fleet, 'sample' | 'watch'> {
  return {
    sample() {
      monitor.connect();
      return monitor.feed.sample();
    },
    watch: (interval, watcher) =>
      monitor.feed.watch(interval, {
        ...watcher,
        waiting: (reason) => (reason === NOT_STARTED ? status.idle(reason) : watcher.waiting(reason)),
      }),
  };
}

function showQueue(status: Status, { fleet }: FleetSample, managementProblem?: string): void {
  const { queue, ready, warning, stopped } = fleet;
  if (!queue) return status.waiting("Set the simulated fleet's Workload to a queue");
  const progress = queue.inProgress === undefined ? '' : `, ${brief(queue.inProgress)} in progress`;
  const caveat = managementProblem ? ` · backlog only, no management API: ${managementProblem}` : '';
  const text = `${brief(queue.backlog)} waiting${progress}, ${ready} ready${caveat}`;

  if (warning) status.waiting(warning);
  else if (stopped) status.idle(`the fleet is stopped · ${text}`);
  else if (queue.backlog && !ready) status.waiting(text);
  else status.ok(text);
}
