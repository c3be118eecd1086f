import { thisHost } from '../../src/fleet/this-host';
import { isCommand, type FleetSample } from '../../src/messages';
import { brief } from '../../src/values';
import { defineNode } from '../kit/define';
import { config, number } from '../kit/settings';
import { fleet } from './fleet';
import { showSample } from './fleet-status';

export const cpuMonitor = defineNode({
  type: 'headroom-cpu-monitor',
  summary: "Samples the mean CPU of a fleet's ready instances, or of this machine.",
  icon: 'monitor',
  input: 'anything: sample now',
  outputs: ['a fleet sample'],
  settings: {
    fleet: config(fleet, { label: 'Fleet', help: 'With none, it samples the machine that Node-RED runs on.' }),
    interval: number({
      label: 'Interval',
      help: "On the fleet's own clock. With 0 it samples only when a message comes.",
      unit: 's',
      default: 10,
      min: 0,
    }),
  },
  start({ fleet, interval }, host) {
    const { status } = host;
    const source = fleet?.fleet ?? thisHost();
    let failure = '';
    const shown = (sample: FleetSample): FleetSample => {
      failure = '';
      if (fleet) showSample(status, sample);
      else status.ok(() => `${brief(sample.payload)} %`);
      return fleet?.rig.mark(sample) ?? sample;
    };
    status.idle('no sample yet');
    const watcher = {
      sample: (sample: FleetSample) => host.send(shown(sample)),
      waiting: (reason: string) => status.waiting(reason),
      failed({ message }: Error) {
        if (message !== failure) host.report((failure = message));
      },
    };
    const unwatch = interval ? source.watch(interval, watcher) : undefined;

    return {
      async input(msg, send) {
        if (isCommand(msg)) return;
        const sample = await source.sample();
        if (sample) send(Object.assign(msg, shown(sample)));
        else status.waiting('no new reading');
      },
      close: unwatch,
    };
  },
});
