/** The two managers of the Proliot paper. Both move by one instance, and wait while one boots or drains. */
import type { Message } from '../messages';
import { isRecord, readNumber } from '../values';
import { askFor, hold, type Policy, type Sample, type PolicyResult } from './sample';
import { rounded } from './words';

export interface Thresholds {
  upper: number;
  lower: number;
}

interface Signal {
  name: string;
  value: number;
}

/**
 *     add one if CPU > upper; remove one if CPU < lower
 *
 * It acts only when the fleet is already saturated, so the fleet stays saturated for a whole boot.
 */
export function eliot(thresholds: Thresholds): Policy {
  return { decide: (sample) => step(sample, thresholds, { name: 'The CPU', value: sample.cpu }) };
}

/**
 *     add one if the forecast > upper; else remove one if the aged CPU < lower
 *
 * Until there is a forecast it is Eliot with the emergency thresholds. It sees a ramp coming, but not a step, and it
 * starts from nothing after each action.
 */
export function proliot(thresholds: Thresholds, emergency: Thresholds): Policy {
  return {
    decide(sample, { forecast, smoothed }: Message) {
      if (forecast === undefined || smoothed === undefined) {
        const missing = forecast === undefined ? 'msg.forecast' : 'msg.smoothed';
        throw new Error(`${missing} is missing: wire an arima and an aging node before this one, or choose Eliot`);
      }
      if (forecast === null || smoothed === null)
        return step(sample, emergency, { name: 'There is no forecast yet, and the CPU', value: sample.cpu });
      const ahead = readNumber(isRecord(forecast) ? forecast.value : forecast, 'msg.forecast.value');
      const aged = readNumber(smoothed, 'msg.smoothed');
      return step(sample, thresholds, { name: 'The forecast', value: ahead }, { name: 'The aged CPU', value: aged });
    },
  };
}

function step(sample: Sample, { upper, lower }: Thresholds, high: Signal, low = high): PolicyResult {
  const said = ({ name, value }: Signal): string => `${name} is ${rounded(value)} %`;
  const crossed = (signal: Signal, side: string, limit: number): string => {
    const value = rounded(signal.value) === rounded(limit) ? `${signal.name} is just` : `${said(signal)},`;
    return `${value} ${side} the limit of ${limit} %`;
  };
  if (sample.booting || sample.draining)
    return hold(sample, `An instance is ${sample.booting ? 'booting' : 'draining'}`);
  if (high.value > upper) return askFor(sample, sample.ready + 1, crossed(high, 'above', upper));
  if (low.value < lower) return askFor(sample, sample.ready - 1, crossed(low, 'below', lower));
  return hold(sample, `${said(high)}, and no limit is crossed`);
}
