import type { Sensitivity } from '../../src/alarm/detector';
import { choice } from '../kit/settings';

export const sensitivitySetting = choice<Sensitivity>({
  label: 'Sensitivity',
  help: 'How easily a value counts as unusual. High gives more alarms, and Low gives fewer.',
  choices: { low: 'Low', normal: 'Normal', high: 'High' },
  default: 'normal',
});
