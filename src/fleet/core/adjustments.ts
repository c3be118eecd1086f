/** Changes that no decision or message has asked for, in the words of the decision history. */
import type { Adjustment } from '../types';
import type { LastTarget } from './desired-count';

/** Describes the change at a fleet's first listing, from the `found` number of instances to the `wanted` number. */
export function adjustmentAtStart(
  found: number,
  wanted: number,
  limit: string | undefined,
  last: LastTarget | undefined,
): Adjustment | undefined {
  const because = limit ? `, and ${limit}` : '';
  if (!last) {
    return found === wanted ? undefined : { from: found, to: wanted, reason: `the fleet has started${because}` };
  }
  if (found !== last.count) {
    const reason = `after a restart, the fleet has found ${found} running where it had ${last.count}${because}`;
    return { from: last.wanted, to: wanted, reason };
  }
  return last.wanted === wanted
    ? undefined
    : { from: last.wanted, to: wanted, reason: `the settings were edited${because}` };
}
