import { propertySetting } from '../forecast/series';
import { storeSetting } from '../kit/common';
import { flag, number, object } from '../kit/settings';
import { sensitivitySetting } from './sensitivity';

const learned = { placeholder: 'learned', advanced: true };
const on = { default: true, advanced: true };

export const alarmSettings = {
  property: propertySetting,
  high: number({ label: 'High', help: 'A value above this limit raises a high alarm.', placeholder: 'none' }),
  low: number({
    label: 'Low',
    help: 'A value below this limit raises a low alarm.',
    placeholder: 'none',
    below: 'high',
  }),
  silentAfter: number({
    label: 'Silent after',
    help: 'A topic that sends no value for this long raises a silent alarm.',
    unit: 's',
    above: 0,
    placeholder: 'learned',
  }),
  limits: object({
    label: 'Limits by topic',
    help: 'Separate settings for each topic or MQTT pattern. An entry can set high, low, deadband, delay and silentAfter, and can turn off a kind of alarm, as in "unusual": false.',
    placeholder: '{ "freezer-2": { "high": -15 }, "+/humidity": { "high": 70 } }',
    multiline: true,
  }),
  deadband: number({
    label: 'Deadband',
    help: 'A high or low alarm clears when the value is back inside its limit by this much.',
    min: 0,
    ...learned,
  }),
  delay: number({
    label: 'Delay',
    help: 'How long a value must stay outside its limit to raise an alarm, and inside it to clear the alarm.',
    unit: 's',
    min: 0,
    ...learned,
  }),
  predicted: flag({ label: 'Predicted', help: 'Raise an alarm when msg.forecast crosses a limit.', ...on }),
  silent: flag({ label: 'Silent', help: 'Raise an alarm when a topic stops sending values.', ...on }),
  stuck: flag({ label: 'Stuck', help: 'Raise an alarm when a topic repeats one value for unusually long.', ...on }),
  unusual: flag({
    label: 'Unusual',
    help: 'Raise an alarm when a topic does something that it has not done before.',
    ...on,
  }),
  sensitivity: {
    ...sensitivitySetting,
    help: `${sensitivitySetting.help} After a forecast node, that node's Sensitivity applies.`,
    when: { unusual: [true] },
    advanced: true,
  },
  store: storeSetting,
};
