import { createHash } from 'node:crypto';
import { brief, briefSeconds } from '../../values';
import type { Load } from './profiles';

/** As in "7 min up to 140 (9f2c)". The digest tells apart loads of one length and peak, such as a rise and a fall. */
export function describeLoad({ times, levels, seconds }: Load): string {
  const peak = levels.reduce((highest, level) => Math.max(highest, level), 0);
  const digest = createHash('sha256').update(times).update(levels).digest('hex').slice(0, 4);
  return `${briefSeconds(seconds)} up to ${brief(peak)} (${digest})`;
}
