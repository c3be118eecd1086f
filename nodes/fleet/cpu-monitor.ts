import { thisHost } from '../../src/fleet/this-host';
import { brief } from '../../src/values';
import { defineNode } from '../kit/define';
import { config } from '../kit/settings';
import { fleet } from './fleet';
import { showSample } from './fleet-status';
import { intervalSetting, passSamples } from './monitor';

export const cpuMonitor = defineNode({
  type: 'headroom-cpu-monitor',
  summary: "Samples the mean CPU of a fleet's ready instances, or of this machine.",
  icon: 'monitor',
  input: 'anything: sample now',
  outputs: ['a fleet sample'],
  settings: {
    fleet: config(fleet, {
      label: 'Fleet',
      help: 'If no fleet is chosen, the node samples the machine that Node-RED runs on.',
    }),
    interval: intervalSetting(10),
  },
  start({ fleet, interval }, host) {
    return passSamples(fleet?.fleet ?? thisHost(), interval, host, (sample) => {
      if (fleet) showSample(host.status, sample);
      else host.status.ok(() => `${brief(sample.payload)} %`);
      return fleet?.rig.mark(sample) ?? sample;
    });
  },
});
