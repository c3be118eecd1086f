/** Keeps a daily cycle in step when the clocks change, if the series follows the clocks and not the sun. */
import { DAY_MS } from '../../messages/time';
import type { Prediction } from '../prediction';
import { Track } from './track';

export interface ClockChange {
  time: number;
  /** How far the clocks go forward; negative in autumn. */
  shiftMs: number;
  /** It is this machine's time zone that changes, and not only some other. */
  local: boolean;
}

/** The changes between two times, in order. */
export type ClockChanges = (from: number, to: number) => ClockChange[];

/**
 * A series is taken to follow this machine's clocks unless it fits this much worse that way, and another zone's only if
 * it fits this much better.
 */
const DECISIVE_RATIO = 1.5;
/** Another zone's change is judged on at least this share of a day. */
const MIN_EVIDENCE = 0.25;

/** Shifts the slots as if the clocks had always been set as they are at `latestTime`, which is the time of the last slot. */
export function onPresentClock(
  slots: Float64Array,
  latestTime: number,
  intervalMs: number,
  changes: ClockChange[],
): Float64Array {
  // From the latest back, so that each change is judged on values that are in step with the present.
  let aligned = slots;
  let removed = 0;
  let handled = Infinity;
  for (const { time, shiftMs, local } of changes.toReversed()) {
    const shift = Math.round(shiftMs / intervalMs);
    const at = aligned.length + removed - 1 - Math.floor((latestTime - time) / intervalMs);
    if (!shift || at <= Math.abs(shift) || handled - time < 2 * DAY_MS) continue;
    if (!followsClock(aligned, at, shift, Math.round(DAY_MS / intervalMs), local)) continue;
    // In spring, the skipped hour becomes a gap. In autumn, the repeated hour is removed.
    const before = aligned.subarray(0, Math.min(at, at + shift));
    const moved = new Float64Array(aligned.length + shift).fill(NaN);
    moved.set(before);
    moved.set(aligned.subarray(at), at + shift);
    [aligned, removed, handled] = [moved, removed - shift, time];
  }
  return aligned;
}

/** Compares up to a week after slot `at` with the same days before it, as they are and shifted. */
function followsClock(slots: Float64Array, at: number, shift: number, day: number, local: boolean): boolean {
  const lag = day * Math.min(7, Math.floor((at - Math.abs(shift)) / day));
  const end = Math.min(slots.length, at + lag - Math.abs(shift));
  if (end - at < MIN_EVIDENCE * day) return local;

  const mismatch = (back: number): number => {
    const differences = slots.subarray(at, end).map((value, index) => value - slots[at + index - back]);
    const track = new Track(differences.filter((difference) => !Number.isNaN(difference)));
    const [width, centre] = [Math.abs(shift), track.mean(0, track.length)];
    let squares = 0;
    for (let to = width; to <= track.length; to += width) squares += (track.mean(to - width, to) - centre) ** 2;
    return squares;
  };
  const [unshifted, shifted] = [mismatch(lag), mismatch(lag - shift)];
  return local ? shifted <= DECISIVE_RATIO * unshifted : DECISIVE_RATIO * shifted < unshifted;
}

/** The first `horizon` steps, where those from `firstStep` on come `shift` steps sooner because the clocks change. */
export function acrossChange(prediction: Prediction, horizon: number, firstStep: number, shift: number): Prediction {
  const moved = (values: number[]): number[] =>
    values.slice(0, horizon).map((value, step) => (step < firstStep ? value : values[Math.max(0, step + shift)]));
  return { values: moved(prediction.values), lower: moved(prediction.lower), upper: moved(prediction.upper) };
}
