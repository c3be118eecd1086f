import { emptySeries, seriesSchema } from '../../src/forecast/arima/series';
import { MOST_TOPICS } from '../../src/forecast/topics';
import type { ArimaForecast } from '../../src/messages';
import { brief } from '../../src/values';
import { ArimaTopics } from '../../src/workers/forecast/arima-topics';
import { defineNode } from '../kit/define';
import { methodOf, settings } from './arima-settings';
import { about, keepTopics, readInput, SeriesMemory, showCommand, showKept } from './series';

/** Over all topics. With a long history limit, this allows fewer of them. */
const MOST_VALUES = 10_000_000;

export const arima = defineNode({
  type: 'headroom-arima',
  summary: 'Forecasts a series of numbers with an ARIMA model that it chooses and fits by itself.',
  input: 'a sample, or an array',
  outputs: ['the message, with msg.forecast'],
  settings,

  async start(options, host) {
    const method = methodOf(options);
    const memory = new SeriesMemory(host, options);
    const { topics, close } = await keepTopics(memory, {
      schema: seriesSchema,
      create: emptySeries,
      sizeOf: ({ values }) => values.length,
      mostTopics: Math.min(MOST_TOPICS, Math.floor(MOST_VALUES / options.history)),
    });
    showKept(topics.entries.size, host);
    const all = new ArimaTopics(method, options, topics);
    const { requests } = all.queue;
    let warned = false;

    const show = (topic: string, forecast: ArimaForecast | null, samples?: number): void => {
      const standIn = forecast?.fallback && `try another order: no stable fit, so ${forecast.fallback} stands in`;
      if (standIn && !warned) host.warn(about(topic, standIn));
      warned ||= Boolean(standIn);
      const warmup = samples === undefined ? 'the fleet is changing' : `warm-up ${samples}/${all.warmup}`;
      if (requests.behind) host.status.waiting(() => `falling behind: ${requests.waiting} waiting`);
      else if (!forecast || standIn) host.status.waiting(about(topic, standIn ?? warmup));
      else host.status.ok(() => about(topic, summaryOf(forecast)));
    };

    return {
      async input(msg, send) {
        const input = readInput(msg, options.property, host);
        const { marks, now, array, past, observation } = input;
        memory.changed = true;
        let forecast: ArimaForecast | null;
        if (array) {
          show(marks.topic, (forecast = await all.forecastArray(marks, array, array.time)));
        } else if (observation) {
          const pending = all.forecastSample(marks, observation, now, past);
          try {
            show(marks.topic, (forecast = await pending.forecast), pending.samples);
          } catch (error) {
            // The loop behind this node still needs its sample.
            host.report(error, msg);
            forecast = null;
          }
        } else {
          all.command(marks, now, past);
          return showCommand(input, host);
        }
        send(Object.assign(msg, { forecast }));
      },
      close: () => close().then(() => all.queue.close()),
    };
  },
});

function summaryOf({ value, values, order: { p, d, q } }: ArimaForecast): string {
  return `${brief(value)} in ${values.length} steps (${p},${d},${q})`;
}
