/** The answers of a new version beside those of the proven version. */
import { brief } from '../../values';
import { compareErrors, errorRate, MIN_DIFFERENCE, MIN_ERRORS, type Answers } from './error-rates';

/** `traffic` is users' requests through the proxy. `probes` is the fleet's own requests for `/`, which need no users. */
export type AnswerSource = 'traffic' | 'probes';
export type Side = 'next' | 'previous';

/** Users' requests are counted in batches of this size, so that many earlier successes do not hide a new failure. */
const BATCH_SIZE = 20;

const none = (): Answers => ({ served: 0, failed: 0 });
const total = ({ served, failed }: Answers): number => served + failed;
const mostFail = ({ served, failed }: Answers): boolean => failed > served;

export class Comparison {
  private readonly answers: Record<AnswerSource, Record<Side, Answers>> = {
    traffic: { next: none(), previous: none() },
    probes: { next: none(), previous: none() },
  };

  /** The new version has given errors, and the proven version has not been asked. */
  get hasUncomparedErrors(): boolean {
    return Object.values(this.answers).some(
      ({ next, previous }) => !total(previous) && errorRate(next) >= MIN_DIFFERENCE,
    );
  }

  /** Every probe of the new version has failed, and no probe of the proven version has. */
  get failsEveryProbe(): boolean {
    const { next, previous } = this.answers.probes;
    return next.failed > 0 && !next.served && !previous.failed;
  }

  /** Whether the new version fails most of the users' requests, or `undefined` if there are too few to tell. */
  get failsMostRequests(): boolean | undefined {
    const { next } = this.answers.traffic;
    if (!mostFail(next)) return next.served ? false : undefined;
    return next.failed >= MIN_ERRORS ? true : undefined;
  }

  add(source: AnswerSource, side: Side, { served, failed }: Answers): void {
    const sum = this.answers[source][side];
    sum.served += served;
    sum.failed += failed;
  }

  clear(): void {
    for (const sides of Object.values(this.answers)) Object.assign(sides, { next: none(), previous: none() });
  }

  forgetGoodBatch(): void {
    if (total(this.answers.traffic.next) >= BATCH_SIZE && this.failsMostRequests === false) this.clear();
  }

  /** The error rates in words, if the new version's are higher with this confidence. */
  excessErrors(confidence: 'worse' | 'doubtful', onlyIfMostFail: boolean): string | undefined {
    const evidence = Object.values(this.answers).find(
      ({ next, previous }) => compareErrors(next, previous) === confidence && (!onlyIfMostFail || mostFail(next)),
    );
    const percent = (answers: Answers): string => `${brief(100 * errorRate(answers))} %`;
    return evidence && `it has ${percent(evidence.next)} errors, and the old has ${percent(evidence.previous)}`;
  }
}
