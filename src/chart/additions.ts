import { isRecord, parseNumber } from '../values';
import { extremesOf } from './thinning';
import { isTime } from '../messages/time';
import type { Mark, Place, Point, Role, Series } from './types';

/** A long horizon is drawn from the lows and highs of this many parts, about one for each pixel of the sidebar. */
const HORIZON_BUCKETS = 250;

/** What one message adds to a chart. */
export class Additions {
  readonly points: Point[] = [];
  /** Each takes the place of the line of its name. */
  readonly wholeLines: Series[] = [];
  mark: Mark | undefined;
  /** This topic has stopped giving values, so its line and the lines of its fields break. */
  absentTopic: string | undefined;

  constructor(readonly time: number) {}

  /** `null` breaks the line, and anything else that is no number adds nothing. */
  point(panel: string | Place, name: string, role: Role, raw: unknown, time = this.time): void {
    const value = raw === null ? null : parseNumber(raw);
    if (value !== undefined) this.points.push({ ...toPlace(panel), name, role, value, time });
  }

  /**
   * The end of each forecast is kept at the time it is for, so that it can be compared with the real value. The
   * latest is also kept over its whole horizon.
   */
  forecast(panel: string | Place, name: string, raw: unknown): void {
    if (raw !== null && !isRecord(raw)) return;
    const { timestamp, value = null, values, lower = null, upper = null } = raw ?? {};
    const end = isTime(timestamp) ? timestamp : this.time;
    const lastOf = (edge: unknown): unknown => (Array.isArray(edge) ? edge.at(-1) : edge);
    this.point(panel, name, 'forecast', value, end);
    this.point(panel, `${name} lower`, 'lower', lastOf(lower), end);
    this.point(panel, `${name} upper`, 'upper', lastOf(upper), end);

    const path = Array.isArray(values) ? values.map(numberOrGap) : [];
    const step = this.stepOf(raw ?? {});
    const indexes = extremesOf(path, (index) => Math.floor((index * HORIZON_BUCKETS) / path.length)).filter(
      (index) => index < path.length,
    );
    const addAhead = (suffix: string, role: Role, source: unknown): void => {
      const kept = Array.isArray(source) ? indexes : [];
      this.wholeLines.push({
        ...toPlace(panel),
        name: `${name} ahead${suffix}`,
        role,
        ahead: true,
        times: kept.map((index) => end - (path.length - 1 - index) * step),
        values: kept.map((index) => numberOrGap((source as unknown[])[index])),
      });
    };
    addAhead('', 'forecast', values);
    addAhead(' lower', 'lower', lower);
    addAhead(' upper', 'upper', upper);
  }

  /** The milliseconds between a forecast's values. Without a stated interval, they are spread from now to its end. */
  stepOf({ interval, timestamp, values }: Record<string, unknown>): number {
    const count = Array.isArray(values) ? Math.max(1, values.length) : 1;
    const stated = (parseNumber(interval) ?? 0) * 1000;
    if (stated > 0 && isTime(2 * stated * count)) return stated;
    return isTime(timestamp) ? Math.max(0, timestamp - this.time) / count : 0;
  }
}

function toPlace(panel: string | Place): Place {
  return typeof panel === 'string' ? { panel } : panel;
}

export function numberOrGap(raw: unknown): number | null {
  return parseNumber(raw) ?? null;
}
