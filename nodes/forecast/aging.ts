import * as v from 'valibot';
import { age } from '../../src/forecast/aging';
import { marksOf } from '../../src/forecast/topics';
import type { SeriesPart } from '../../src/messages/fields';
import { isGap, readValue } from '../../src/messages/readings';
import { finite } from '../../src/schemas';
import { brief } from '../../src/values';
import { storeSetting } from '../kit/common';
import { defineNode } from '../kit/define';
import type { Send } from '../kit/red';
import { choice, number } from '../kit/settings';
import {
  about,
  isOnlyCommand,
  keepTopics,
  propertySetting,
  seriesIn,
  SeriesMemory,
  showCommand,
  showKept,
} from './series';

export const aging = defineNode({
  type: 'headroom-aging',
  summary: 'Smooths a series of numbers, giving each older value less weight.',
  input: 'a sample',
  outputs: ['the sample, with msg.smoothed'],
  settings: {
    property: propertySetting,
    weight: number({
      label: 'Weight',
      help: 'How much the newest value counts. A lower weight gives a smoother and slower result. A weight of 1 does not smooth at all.',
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
    const memory = new SeriesMemory(host, options);
    const { topics, close } = await keepTopics<{ level?: number }>(memory, {
      schema: v.object({ level: finite }),
      create: () => ({}),
      sizeOf: () => 1,
    });
    showKept(topics.entries.size, host);
    const answer = ({ msg, raw, parent }: SeriesPart, send: Send): void => {
      const marks = marksOf(msg, parent);
      const now = Date.now();
      memory.changed = true;
      if (isGap(raw) || isOnlyCommand(msg, raw, now)) {
        showCommand({ marks }, host);
        return topics.applyReset(marks);
      }
      const value = readValue(raw, `msg.${property}`, now);
      const series = topics.seriesFor(marks, now);
      const smoothed = series ? (series.level = age(series.level, value, weight, start)) : null;
      if (smoothed === null) host.status.waiting('the fleet is changing');
      else host.status.ok(() => about(marks.topic, brief(smoothed)));
      send(Object.assign(msg, { smoothed }));
    };

    return {
      input: (msg, send) => seriesIn(msg, property, host).forEach((part) => answer(part, send)),
      close,
    };
  },
});
