import { defineNode } from '../kit/define';
import { runTuner } from './tuner-run';
import { tunerSettings } from './tuner-settings';

export const tuner = defineNode({
  type: 'headroom-tuner',
  summary: "Finds a PID's gains by an experiment on a process or a queue.",
  input: 'measurements, start or stop',
  outputs: ["to the process: the experiment's outputs", 'to the PID: measurements and gains'],
  labelledBy: 'method',
  settings: tunerSettings,
  start: runTuner,
});
