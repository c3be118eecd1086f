import { createHash } from 'node:crypto';
import { joinLabel } from '../../chart/labels';
import { brief, briefSeconds, shorten } from '../../values';
import { peakOf, type Load } from './profiles';

const MAX_NAME_LENGTH = 100;

/**
 * As in "monday.csv · 7 min up to 140 (9f2c)". The digest tells apart loads with the same length and peak, such as a rise
 * and a fall. Runs are ranked together if the part after the name is the same.
 */
export function describeLoad(load: Load, name?: string): string {
  const digest = createHash('sha256').update(load.times).update(load.levels).digest('hex').slice(0, 4);
  const shape = `${briefSeconds(load.seconds)} up to ${brief(peakOf(load))} (${digest})`;
  return name ? joinLabel(shorten(name, MAX_NAME_LENGTH), [shape]) : shape;
}
