import { age } from '../../src/forecast/aging';
import { marksOf } from '../../src/forecast/topics';
import { isCommand } from '../../src/messages';
import { brief, readNumber } from '../../src/values';
import { storeSetting } from '../kit/common';
import { defineNode } from '../kit/define';
import { choice, number } from '../kit/settings';
import { about, keepTopics, propertySetting } from './series';

export const aging = defineNode({
  type: 'headroom-aging',
  summary: 'Smooths a series of numbers, giving each older value less weight.',
  input: 'a sample',
  outputs: ['the sample, with msg.smoothed'],
  settings: {
    property: propertySetting,
    weight: number({
      label: 'Weight',
      help: 'The share of the newest value. Lower is smoother and slower; 1 smooths nothing.',
      default: 0.5,
      above: 0,
      max: 1,
    }),
    start: choice({
      label: 'Start from',
      help: 'Starting from zero makes the first few results too low.',
      choices: { first: 'The first value', zero: 'Zero, as in the Proliot paper' },
      default: 'first',
    }),
    store: storeSetting,
  },

  async start(options, host) {
    const { property, weight, start } = options;
    const { topics, close } = await keepTopics<{ level?: number }>(host, options, () => ({}));
    return {
      input(msg, send) {
        const marks = marksOf(msg);
        const raw = host.property(msg, property);
        if (isCommand(msg, raw)) {
          if (marks.reset) host.status.idle(about(marks.topic, 'reset'));
          return topics.obey(marks);
        }
        const value = readNumber(raw, `msg.${property}`);
        const series = topics.seriesFor(marks, Date.now());
        const smoothed = series ? (series.level = age(series.level, value, weight, start)) : null;
        if (smoothed === null) host.status.waiting('the fleet is changing');
        else host.status.ok(() => about(marks.topic, brief(smoothed)));
        send(Object.assign(msg, { smoothed }));
      },
      close,
    };
  },
});
