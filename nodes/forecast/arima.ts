import { emptySeries, seriesSchema, toMilliseconds } from '../../src/forecast/arima/series';
import { isInSeconds, MAX_TOPICS } from '../../src/forecast/topics';
import type { ArimaForecast } from '../../src/messages';
import type { SeriesPart } from '../../src/messages/fields';
import { readRegressors } from '../../src/messages/regressors';
import { brief } from '../../src/values';
import { ArimaTopics } from '../../src/workers/forecast/arima-topics';
import { defineNode } from '../kit/define';
import type { Send } from '../kit/red';
import { methodOf, settings } from './arima-settings';
import { about, forEachPart, keepTopics, readInput, seriesIn, SeriesMemory, showCommand, showKept } from './series';

/** The most values that all topics together may store. So a long history limit allows fewer topics. */
const MAX_VALUES = 10_000_000;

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
      sizeOf: ({ values, regressors = [] }) => values.length * (1 + regressors.length),
      maxTopics: Math.min(MAX_TOPICS, Math.floor(MAX_VALUES / options.history)),
    });
    for (const { series, seen } of topics.entries.values()) if (isInSeconds(series.time, seen)) toMilliseconds(series);
    showKept(topics.entries.size, host);
    const all = new ArimaTopics(method, options, topics);
    const { requests } = all.queue;
    let warned = false;

    const show = (topic: string, forecast: ArimaForecast | null, samples?: number): void => {
      const fallback = forecast?.fallback && `try another order: no stable fit, so ${forecast.fallback} is used`;
      if (fallback && !warned) host.warn(about(topic, fallback));
      warned ||= Boolean(fallback);
      const warmup = samples === undefined ? 'the fleet is changing' : `warm-up ${samples}/${all.warmup}`;
      if (requests.behind) host.status.waiting(() => `falling behind: ${requests.waiting} waiting`);
      else if (!forecast || fallback) host.status.waiting(about(topic, fallback ?? warmup));
      else host.status.ok(() => about(topic, summaryOf(forecast)));
    };

    const answer = async (part: SeriesPart, send: Send): Promise<void> => {
      const { msg, raw } = part;
      const input = readInput(part, options.property);
      const { marks, array, past, observation } = input;
      const regressors = readRegressors(msg, array ? (raw as unknown[]) : past && (msg.history as unknown[]));
      memory.changed = true;
      let forecast: ArimaForecast | null;
      if (array) {
        show(marks.topic, (forecast = await all.forecastArray(marks, array, regressors)));
      } else if (observation) {
        const pending = all.forecastSample(input, observation, regressors);
        try {
          show(marks.topic, (forecast = await pending.forecast), pending.samples);
        } catch (error) {
          // The nodes after this one still need the sample.
          host.report(error, msg);
          forecast = null;
        }
      } else {
        all.command(input, regressors);
        return showCommand(input, host);
      }
      send(Object.assign(msg, { forecast }));
    };

    return {
      input: (msg, send) => forEachPart(seriesIn(msg, options.property, host), (part) => answer(part, send)),
      close: () => close().then(() => all.queue.close()),
    };
  },
});

function summaryOf({ value, values, order: { p, d, q }, coefficients }: ArimaForecast): string {
  return `${brief(value)} in ${values.length} steps (${p},${d},${q})${coefficients ? ' with regressors' : ''}`;
}
