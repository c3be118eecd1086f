/** An alarm's text: a sentence that can go into an e-mail as it is. */
import type { AlarmKind } from '../messages/alarm';
import { DAY_MS } from '../messages/time';
import { briefSeconds } from '../values';
import type { Change } from './conditions';

const MIN_DIGITS = 4;
const MAX_DIGITS = 17;

export function sentenceOf(topic: string, change: Change): string {
  return `${topic || 'The sensor'} ${change.active ? raised(change) : cleared(change)}.`;
}

/** What an operator did, such as "was acknowledged". */
export function operatorSentence(topic: string, kind: AlarmKind, action: string): string {
  return `The ${kind} alarm${topic && ` of ${topic}`} ${action}.`;
}

export function durationText(ms: number): string {
  const days = ms / DAY_MS;
  return days < 3 ? briefSeconds(Math.max(1, Math.round(ms / 1000))) : `${Math.round(days)} days`;
}

function raised({ kind, time, value, limit, expected, reaches = time, lastedMs = 0, isDevice }: Change): string {
  const at = numberText(value, limit ?? expected);
  switch (kind) {
    case 'high':
    case 'low':
      return `is at ${at}, ${kind === 'high' ? 'above' : 'below'} its limit of ${limit}`;
    case 'predicted': {
      const target = limit === undefined ? 'its limit' : `its limit of ${limit}`;
      return `is at ${at}, and is forecast to reach ${target} in about ${durationText(reaches - time)}`;
    }
    case 'unusual':
      return `is behaving unusually: it is at ${at}${expected === undefined ? '' : `, where about ${numberText(expected, value)} was expected`}`;
    case 'silent':
      return `has sent no value for ${durationText(lastedMs)}, which is longer than expected${isDevice ? '' : `. Its last value was ${at}`}`;
    case 'stuck':
      return `has been stuck at ${at} for ${durationText(lastedMs)}, and was expected to change`;
  }
}

function cleared({ kind, value, limit, isDevice }: Change): string {
  const at = numberText(value, limit);
  switch (kind) {
    case 'high':
    case 'low':
      if (limit === undefined) return `is at ${at}, and no longer has a ${kind} limit`;
      return `is at ${at}, and is no longer ${kind === 'high' ? 'above' : 'below'} its limit of ${limit}`;
    case 'predicted':
      if (limit === undefined) return `is at ${at}, and is no longer forecast to reach its limit`;
      return `is at ${at}, and has reached its limit of ${limit} as forecast`;
    case 'unusual':
      return `is at ${at}, which is no longer unusual`;
    case 'silent':
      return isDevice ? 'is sending values again' : `is sending values again, and is at ${at}`;
    case 'stuck':
      return `is at ${at}, and is no longer stuck`;
  }
}

/** Writes the value with few digits, but with enough to stay on its side of `other`. For example, 100.004 stays above 100. */
function numberText(value: number, other = value): string {
  const wholeDigits = Math.abs(value).toFixed(0).length;
  for (let digits = Math.max(MIN_DIGITS, wholeDigits); digits < MAX_DIGITS; digits++) {
    const rounded = Number(value.toPrecision(digits));
    if (value === other || Math.sign(rounded - other) === Math.sign(value - other)) return String(rounded);
  }
  return String(value);
}
