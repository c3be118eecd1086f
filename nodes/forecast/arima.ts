import { emptyHistory, record, seed, stepOf, windowOn, type History } from '../../src/forecast/history';
import { fewestValues } from '../../src/forecast/method';
import { Forecaster, type Answer } from '../../src/forecast/threads/forecaster';
import { marksOf, type Marks, type Topics } from '../../src/forecast/topics';
import { isCommand, timeOf, type ArimaForecast, type Message } from '../../src/messages';
import { brief, describe, isClock, isMeasurement, readNumber } from '../../src/values';
import { defineNode, type Host } from '../kit/define';
import type { Send } from '../kit/red';
import type { Options } from '../kit/settings';
import { LONGEST_SERIES, methodOf, settings } from './arima-settings';
import { about, keepTopics, MOST_TOPICS } from './series';

/** Over all topics. With a long history limit, this allows fewer of them. */
const MOST_VALUES = 10_000_000;
/** The paper's cycle, assumed until a series shows its own interval. */
const USUAL_STEP_MS = 10_000;

export const arima = defineNode({
  type: 'headroom-arima',
  summary: 'Forecasts a series of numbers with an ARIMA model that it chooses and fits by itself.',
  input: 'a sample, or an array',
  outputs: ['the message, with msg.forecast'],
  settings,

  async start(options, host) {
    const method = methodOf(options);
    const limit = Math.min(MOST_TOPICS, Math.floor(MOST_VALUES / options.history));
    const { topics, close } = await keepTopics(host, options, emptyHistory, limit);
    const forecaster = new Forecaster(method);
    const node = new Arima(options, fewestValues(method), topics, forecaster, host);
    return {
      input: (msg, send) => node.input(msg, send),
      close: () => close().then(() => forecaster.close()),
    };
  },
});

class Arima {
  constructor(
    private readonly options: Options<typeof settings>,
    private readonly fewest: number,
    private readonly topics: Topics<History>,
    private readonly forecaster: Forecaster,
    private readonly host: Host,
  ) {}

  input(msg: Message, send: Send): void | Promise<void> {
    const marks = marksOf(msg);
    const where = `msg.${this.options.property}`;
    const raw = this.host.property(msg, this.options.property);
    if (Array.isArray(raw)) return this.forecastArray(msg, send, marks, readSeries(raw, where));
    const past = msg.history == null ? undefined : readSeries(msg.history, 'msg.history');
    const seedsOnly = past && (raw == null || raw === '' || isClock(raw));
    if (seedsOnly || isCommand(msg, raw)) return this.command(marks, past);
    return this.forecastSample(msg, send, marks, readNumber(raw, where), past);
  }

  private command(marks: Marks, past?: number[]): void {
    const history = past ? this.topics.seriesFor(marks, Date.now()) : void this.topics.obey(marks);
    if (past && history) seed(history, past, this.options.history);
    if (past || marks.reset) this.host.status.idle(about(marks.topic, past ? `given ${past.length} values` : 'reset'));
  }

  private async forecastArray(msg: Message, send: Send, marks: Marks, values: number[]): Promise<void> {
    if (values.length < this.fewest) {
      throw new Error(`A forecast needs at least ${this.fewest} values, but the array has ${values.length}`);
    }
    const time = timeOf(msg, Date.now());
    this.forecaster.checkRoom(values.length);
    this.topics.obey(marks);
    const timestamp = this.endOf(time, this.topics.entries.get(marks.topic)?.series);
    this.emit(msg, send, marks, await this.forecaster.forecast(windowOn(values)), timestamp);
  }

  private async forecastSample(msg: Message, send: Send, marks: Marks, value: number, past?: number[]): Promise<void> {
    const { forecaster, options, host } = this;
    const now = Date.now();
    const time = timeOf(msg, now);
    forecaster.checkRoom();
    const history = this.topics.seriesFor(marks, now);
    if (history && past) seed(history, past, options.history);
    if (history) record(history, value, time, msg.timestamp != null, options.history);

    const samples = history?.samples ?? 0;
    const warmup = Math.max(options.warmup, this.fewest);
    const window = history && samples >= warmup ? windowOn(history.values, options.history) : undefined;
    const timestamp = this.endOf(time, history);
    let answer: Answer | null;
    try {
      answer = await forecaster.forecast(window, history);
    } catch (error) {
      // The loop behind this node still needs its sample.
      host.report(error, msg);
      return send(Object.assign(msg, { forecast: null }));
    }
    if (!answer) {
      host.status.waiting(() => about(marks.topic, history ? `warm-up ${samples}/${warmup}` : 'the fleet is changing'));
    }
    this.emit(msg, send, marks, answer, timestamp);
  }

  private endOf(time: number, history?: History): number {
    const { interval, horizon } = this.options;
    return time + horizon * (interval ? interval * 1000 : ((history && stepOf(history)) ?? USUAL_STEP_MS));
  }

  private emit(msg: Message, send: Send, { topic }: Marks, answer: Answer | null, timestamp: number): void {
    const { forecaster, host } = this;
    const forecast: ArimaForecast | null = answer && {
      value: answer.values[answer.values.length - 1],
      timestamp,
      interval: (timestamp - timeOf(msg, Date.now())) / answer.values.length / 1000,
      ...answer,
    };
    if (forecaster.behind) host.status.waiting(() => `falling behind: ${forecaster.waiting} waiting`);
    else if (forecast) host.status.ok(() => about(topic, summaryOf(forecast)));
    send(Object.assign(msg, { forecast }));
  }
}

function summaryOf({ value, values, order: { p, d, q } }: ArimaForecast): string {
  return `${brief(value)} in ${values.length} steps (${p},${d},${q})`;
}

function readSeries(raw: unknown, where: string): number[] {
  if (!Array.isArray(raw)) throw new Error(`${where} must be an array of numbers, but is ${describe(raw)}`);
  if (raw.length > LONGEST_SERIES) throw new Error(`${where} has ${raw.length} values; the limit is ${LONGEST_SERIES}`);
  const values: number[] = [];
  for (const value of raw) {
    values.push(isMeasurement(value) ? Number(value) : readNumber(value, `${where}[${values.length}]`));
  }
  return values;
}
