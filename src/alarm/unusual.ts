/** One topic's unusual alarm. An incident that a high, low or stuck alarm reports is not also reported as unusual. */
import type { ForecastInfo, Sample } from '../messages/alarm';
import { hasLasted, incidentOver, type Span } from './spans';
import { AT_ONCE, type Conditions, type AlarmDetails } from './conditions';
import { AnomalyDetector, isUnusual, type DetectorState } from './detector';
import type { Limits } from './limits';

/** The deadband of the score: an incident goes on while the score is above this. On NAB, 0 to 0.25 scored alike. */
export const CLEARING_SCORE = 0.1;

interface SampleContext {
  elapsedMs: number;
  ageMs: number;
  /** The value is outside a limit, whose alarm may still be waiting for its delay. */
  isOutside: boolean;
  /** A high, low or stuck alarm is active. */
  isReported: boolean;
}

export class UnusualAlarm {
  /** It is absent while a forecast node scores the samples. */
  private detector: AnomalyDetector | undefined;
  /** An unusual sample whose alarm is postponed, because a high or low alarm may follow. */
  private postponed: AlarmDetails | undefined;
  /** The time since the last sign of a reported incident. Averages stay unusual for a while after the value is back. */
  private sinceReported: Span | undefined;

  constructor(
    private readonly conditions: Conditions,
    private readonly limits: Limits,
    saved?: DetectorState,
  ) {
    this.detector = saved && new AnomalyDetector(saved);
  }

  check(sample: Sample, { elapsedMs, ageMs, isOutside, isReported }: SampleContext): void {
    const { conditions, sinceReported } = this;
    const { unusual = false, score = 0, expected } = this.limits.unusual ? this.evaluate(sample) : {};
    const continues = unusual || score > CLEARING_SCORE;
    const { time, value } = sample;
    if (isReported || (continues && sinceReported)) this.sinceReported = { samples: 0, ms: 0 };
    else if (sinceReported) {
      const lasted = { samples: sinceReported.samples + 1, ms: sinceReported.ms + elapsedMs };
      this.sinceReported = hasLasted(lasted, incidentOver(ageMs)) ? undefined : lasted;
    }

    const details = this.postponed ?? (unusual ? { time, value, expected } : undefined);
    this.postponed = undefined;
    if (conditions.isActive('unusual')) {
      if (continues) conditions.keep('unusual');
      else conditions.change('unusual', { time, value }, incidentOver(ageMs));
    } else if (details && !this.sinceReported) {
      if (isOutside) this.postponed = details;
      else conditions.change('unusual', details, AT_ONCE);
    }
  }

  state(): DetectorState | undefined {
    return this.detector?.state();
  }

  private evaluate({ time, value, forecast }: Sample): ForecastInfo {
    if (forecast?.unusual !== undefined) return forecast;
    this.detector ??= new AnomalyDetector();
    const score = this.detector.observe(time, value);
    return { unusual: isUnusual(score, this.limits.sensitivity), score, expected: this.detector.expected };
  }
}
