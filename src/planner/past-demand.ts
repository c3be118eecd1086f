/** Reads `msg.history`. */
import { continuing, readTime } from '../messages/time';
import { describe, isRecord, readNumber } from '../values';

export interface PastDemand {
  timestamp: number;
  value: number;
}

/** Eight weeks of 10 s samples. */
const MAX_POINTS = 500_000;

/** Yields the points, and throws at a bad one. Those with a `null` value are gaps, and are left out. */
export function* readPastDemand(history: unknown): Generator<PastDemand> {
  if (!Array.isArray(history)) {
    throw new Error(`msg.history must be an array of { timestamp, value }, but is ${describe(history)}`);
  }
  if (history.length > MAX_POINTS) {
    throw new Error(`thin msg.history to at most ${MAX_POINTS} points: it has ${history.length}`);
  }

  let timestamp: number | undefined;
  for (const [index, point] of (history as unknown[]).entries()) {
    if (!isRecord(point))
      throw new Error(`msg.history[${index}] must be { timestamp, value }, but is ${describe(point)}`);
    if (point.value === null) continue;
    timestamp = continuing(timestamp, readTime(point.timestamp, `msg.history[${index}].timestamp`));
    yield { timestamp, value: readNumber(point.value, `msg.history[${index}].value`, 0) };
  }
}
