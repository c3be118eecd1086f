/** The samples in a message that comes from a sensor or from a forecast. */
import type { Message } from '../../src/messages';
import { observedIn, forecastInfoOf, type Sample } from '../../src/messages/alarm';
import { readingsOf, readName } from '../../src/messages/readings';
import { isRecord, parseNumber } from '../../src/values';

/** `raw` is the value of the message's `property`. A forecast is used only if it was made for that value. */
export function samplesIn(msg: Message, raw: unknown, property: string, now: number): (Sample & { topic: string })[] {
  const forecast = isRecord(msg.forecast) ? msg.forecast : undefined;
  const observed = forecast && observedIn(forecast);
  if (observed && (property === 'payload' || parseNumber(raw) === observed.value)) {
    const device = typeof forecast.parentTopic === 'string' ? forecast.parentTopic : undefined;
    return [{ topic: readName(msg.topic, 'msg.topic'), ...observed, device, forecast: forecastInfoOf(forecast) }];
  }
  if (Array.isArray(raw)) throw new Error(`Send one sample in each message: msg.${property} is an array`);
  return readingsOf(msg, raw, `msg.${property}`, now).map(({ topic, path, value, time = now }) => ({
    topic,
    time,
    value,
    device: path.length ? readName(msg.topic, 'msg.topic') : undefined,
    forecast: forecast && !observed && !path.length ? forecastInfoOf(forecast) : undefined,
  }));
}
