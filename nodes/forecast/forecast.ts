import type { SeasonalForecast } from '../../src/messages';
import type { SeriesPart } from '../../src/messages/fields';
import { brief, briefSeconds } from '../../src/values';
import { SeasonalTopics } from '../../src/workers/forecast/seasonal-topics';
import { sensitivitySetting } from '../alarm/sensitivity';
import { storeSetting } from '../kit/common';
import { defineNode } from '../kit/define';
import type { Send } from '../kit/red';
import { number } from '../kit/settings';
import {
  about,
  forEachPart,
  propertySetting,
  readInput,
  seriesIn,
  SeriesMemory,
  showCommand,
  showKept,
} from './series';

export const forecast = defineNode({
  type: 'headroom-forecast',
  summary: 'Forecasts any sensor. It also tells you when a limit will be reached, and whether a value is unusual.',
  input: 'a sample, or an array',
  outputs: ['the message, with msg.forecast'],
  settings: {
    property: propertySetting,
    horizon: number({
      label: 'Horizon',
      help: 'How far ahead to forecast. With one sample a minute, 360 is six hours.',
      unit: 'samples',
      default: 15,
      integer: true,
      min: 1,
      max: 20_160,
    }),
    limit: number({
      label: 'Limit',
      help: 'The node tells you in msg.forecast.reaches when the forecast reaches this value, from above or from below.',
      placeholder: 'none',
    }),
    min: number({
      label: 'Min',
      help: 'No forecast goes below this value. If it is empty, the node learns where the series stops.',
      placeholder: 'learned',
    }),
    max: number({
      label: 'Max',
      help: 'No forecast goes above this value, such as 100 for a percentage.',
      placeholder: 'learned',
      above: 'min',
    }),
    sensitivity: { ...sensitivitySetting, advanced: true },
    store: storeSetting,
  },

  async start(options, host) {
    const { property, horizon, limit, min, max, sensitivity } = options;
    const memory = new SeriesMemory(host, options);
    const topics = new SeasonalTopics(
      { horizon, limit, min, max, sensitivity },
      (restore) => memory.load(restore),
      (text) => host.warn(text),
    );
    const { requests } = topics;
    showKept(await topics.load(), host);
    const stopSaving = memory.keepSaving(
      () => (topics.loaded ? topics.entries() : undefined),
      () => topics.savedSamples,
    );

    const answer = async (part: SeriesPart, send: Send): Promise<void> => {
      const input = readInput(part, property);
      requests.checkRoom((input.array ?? input.past)?.values.length);
      const forecast = await topics.answer(input);
      memory.changed ||= !input.array || input.marks.reset;
      if (!forecast) return showCommand(input, host);
      if (requests.behind) host.status.waiting(() => `falling behind: ${requests.waiting} waiting`);
      else host.status.ok(() => about(input.marks.topic, summaryOf(forecast)));
      if (part.parent !== undefined) forecast.parentTopic = part.parent;
      send(Object.assign(part.msg, { forecast }));
    };

    return {
      input: (msg, send) => forEachPart(seriesIn(msg, property, host), (part) => answer(part, send)),
      async close() {
        await requests.close();
        await stopSaving();
        await topics.close();
      },
    };
  },
});

function summaryOf({ value, values, interval, timestamp, periods, unusual, reaches }: SeasonalForecast): string {
  const seconds = values.length * interval;
  const outlook =
    reaches === null
      ? `${brief(value)} in ${briefSeconds(seconds)}`
      : `at the limit in ${briefSeconds(seconds - (timestamp - reaches) / 1000)}`;
  const cycles = periods.map((period) => briefSeconds(period * interval)).join(', ');
  return [unusual && 'unusual', outlook, cycles && `cycle ${cycles}`].filter(Boolean).join(' · ');
}
