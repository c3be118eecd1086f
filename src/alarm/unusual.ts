/** One topic's unusual alarm. An incident that a high, low or stuck alarm reports is not also reported as unusual. */
import type { Outlook, Sample } from '../messages/alarm';
import { hasLasted, incidentOver, type Span } from './spans';
import { AT_ONCE, type Conditions, type Facts } from './conditions';
import { AnomalyDetector, isUnusual, type DetectorState } from './detector';
import type { Limits } from './limits';

/** The deadband of the score: an incident goes on while the score is above this. On NAB, 0 to 0.25 scored alike. */
export const LINGERING_SCORE = 0.1;

interface Situation {
  elapsedMs: number;
  ageMs: number;
  /** The value is outside a limit, whose alarm may still be waiting for its delay. */
  isOutside: boolean;
  /** A high, low or stuck alarm is active. */
  isReported: boolean;
}

export class Unusual {
  /** There is none while a forecast node judges the samples. */
  private detector: AnomalyDetector | undefined;
  /** An unusual sample that waits to see whether a high or low alarm follows. */
  private heldBack: Facts | undefined;
  /** The time since the last sign of a reported incident. Averages stay unusual for a while after the value is back. */
  private sinceReported: Span | undefined;

  constructor(
    private readonly conditions: Conditions,
    private readonly limits: Limits,
    saved?: DetectorState,
  ) {
    this.detector = saved && new AnomalyDetector(saved);
  }

  check(sample: Sample, { elapsedMs, ageMs, isOutside, isReported }: Situation): void {
    const { conditions, sinceReported } = this;
    const { unusual = false, score = 0, expected } = this.limits.unusual ? this.judge(sample) : {};
    const lingers = unusual || score > LINGERING_SCORE;
    const { time, value } = sample;
    if (isReported || (lingers && sinceReported)) this.sinceReported = { samples: 0, ms: 0 };
    else if (sinceReported) {
      const lasted = { samples: sinceReported.samples + 1, ms: sinceReported.ms + elapsedMs };
      this.sinceReported = hasLasted(lasted, incidentOver(ageMs)) ? undefined : lasted;
    }

    const facts = this.heldBack ?? (unusual ? { time, value, expected } : undefined);
    this.heldBack = undefined;
    if (conditions.isActive('unusual')) {
      if (lingers) conditions.keep('unusual');
      else conditions.change('unusual', { time, value }, incidentOver(ageMs));
    } else if (facts && !this.sinceReported) {
      if (isOutside) this.heldBack = facts;
      else conditions.change('unusual', facts, AT_ONCE);
    }
  }

  state(): DetectorState | undefined {
    return this.detector?.state();
  }

  private judge({ time, value, outlook }: Sample): Outlook {
    if (outlook?.unusual !== undefined) return outlook;
    this.detector ??= new AnomalyDetector();
    const score = this.detector.observe(time, value);
    return { unusual: isUnusual(score, this.limits.sensitivity), score, expected: this.detector.expected };
  }
}
