/** The samples in a message that comes from a sensor or from a forecast. */
import type { Message } from '../../src/messages';
import { observedIn, outlookOf, type Sample } from '../../src/messages/alarm';
import { readingsOf, readName } from '../../src/messages/readings';
import { isRecord, parseNumber } from '../../src/values';

/** `raw` is what stands at `property`. A forecast is used only if it is about that value. */
export function samplesIn(msg: Message, raw: unknown, property: string, now: number): (Sample & { topic: string })[] {
  const forecast = isRecord(msg.forecast) ? msg.forecast : undefined;
  const observed = forecast && observedIn(forecast);
  if (observed && (property === 'payload' || parseNumber(raw) === observed.value)) {
    const device = typeof forecast.parentTopic === 'string' ? forecast.parentTopic : undefined;
    return [{ topic: readName(msg.topic, 'msg.topic'), ...observed, device, outlook: outlookOf(forecast) }];
  }
  if (Array.isArray(raw)) throw new Error(`Send one sample in each message: msg.${property} is an array`);
  return readingsOf(msg, raw, `msg.${property}`, now).map(({ topic, path, value, time = now }) => ({
    topic,
    time,
    value,
    device: path.length ? readName(msg.topic, 'msg.topic') : undefined,
    outlook: forecast && !observed && !path.length ? outlookOf(forecast) : undefined,
  }));
}
