import type { Sensitivity } from '../../src/alarm/detector';
import { choice } from '../kit/settings';

export const sensitivitySetting = choice<Sensitivity>({
  label: 'Sensitivity',
  help: 'How far a value must be outside all that the sensor has shown before it is unusual. High gives more alarms.',
  choices: { low: 'Low', normal: 'Normal', high: 'High' },
  default: 'normal',
});
