/** A `forecast` node's series as they are saved: each column as the Base64 of its 64-bit floats. */
import * as v from 'valibot';
import { detectorStateSchema } from '../../alarm/detector';
import type { SensorState } from '../../forecast/seasonal/sensor';
import { isInSeconds } from '../../forecast/topics';
import { finite } from '../../schemas';

export const savedSeriesSchema = v.object({
  topic: v.string(),
  run: v.string(),
  parent: v.optional(v.string()),
  seen: finite,
  times: v.string(),
  values: v.string(),
  stampedUntil: finite,
  everNegative: v.boolean(),
  bandFactors: v.optional(v.array(finite)),
  detector: v.optional(detectorStateSchema),
});

export type SavedSeries = v.InferOutput<typeof savedSeriesSchema>;

export function encodeSeries({ times, values, ...rest }: SensorState): Pick<SavedSeries, keyof SensorState> {
  const encode = ({ buffer, byteOffset, byteLength }: Float64Array): string =>
    Buffer.from(buffer, byteOffset, byteLength).toString('base64');
  return { ...rest, times: encode(times), values: encode(values) };
}

/** Throws if the columns are damaged. */
export function decodeSeries(saved: SavedSeries): SensorState {
  const { topic, stampedUntil, everNegative, bandFactors, detector } = saved;
  const decode = (text: string): Float64Array => new Float64Array(new Uint8Array(Buffer.from(text, 'base64')).buffer);
  const [times, values] = [decode(saved.times), decode(saved.values)];
  const isWrong = (time: number, at: number): boolean =>
    time < times[at - 1] || Math.abs(time) > 1e16 || Math.abs(values[at]) > 1e100;
  if (times.length !== values.length || times.some(isWrong)) throw new Error(`the samples of "${topic}" are damaged`);
  const state = { times, values, stampedUntil, everNegative, bandFactors, detector };
  if (detector || !isInSeconds(times.at(-1), saved.seen)) return state;
  return { ...state, times: times.map((time) => 1000 * time), stampedUntil: 1000 * stampedUntil };
}
