/** Whether a new version may take the place of the old. `reconcile` does the replacing. */
import { brief } from '../../values';
import type { BackendOutcomes } from '../router';
import { compareErrors, errorRate } from './error-rates';
import { isReady, type Member } from './member';

/** Users' requests through the proxy, or the fleet's own requests for `/`, which are there when no user is. */
export type AnswerSource = 'traffic' | 'probes';

export interface StoppedRollout {
  reason: string;
  /** The old version, which the fleet keeps to. */
  version: string;
}

/** A version that looks worse for this long, on too little traffic to be sure, does not get the benefit of the doubt. */
const LONGEST_DOUBT_SECONDS = 120;

const noAnswers = (): Record<'next' | 'previous', BackendOutcomes> => ({
  next: { served: 0, failed: 0 },
  previous: { served: 0, failed: 0 },
});

export class Rollout {
  stopped: StoppedRollout | undefined;
  /** While a rollout is under way, the oldest ready instance. Its version is the one to fall back on. */
  predecessor: Member | undefined;
  private answers = { traffic: noAnswers(), probes: noAnswers() };
  private doubtfulSince: number | undefined;

  constructor(private readonly trialSeconds: number) {}

  /** It is of the new version, and there is an old one to compare it with. */
  isCandidate({ own, outdated, bornAt }: Member): boolean {
    return !!this.predecessor && own && !outdated && bornAt >= this.predecessor.bornAt;
  }

  /** Adds an instance's answers since its last. */
  count(member: Member, source: AnswerSource, { served, failed }: BackendOutcomes): void {
    const isPrevious = this.predecessor && member.version === this.predecessor.version;
    if (!isPrevious && !this.isCandidate(member)) return;
    const sum = this.answers[source][isPrevious ? 'previous' : 'next'];
    sum.served += served;
    sum.failed += failed;
  }

  /** Stops a rollout whose new version answers worse, and marks the instances that have passed their trial. */
  review(members: Member[], now: number): void {
    const ready = members.filter(isReady);
    const [oldest] = ready
      .filter(({ own }) => own)
      .sort((a, b) => a.bornAt - b.bornAt || Number(!a.outdated) - Number(!b.outdated));
    this.predecessor = !this.stopped && oldest?.outdated ? oldest : undefined;

    const errors = this.excessErrors(now);
    if (errors) {
      for (const member of members) if (this.isCandidate(member) && !member.proven) member.rejectReason = errors;
      this.stop(errors);
    }
    for (const member of ready) {
      const isInDoubt = this.doubtfulSince !== undefined && this.isCandidate(member);
      member.proven ||= !isInDoubt && !member.fault && !member.rejectReason && now - member.since >= this.trialSeconds;
    }
  }

  /** Does nothing unless a rollout is under way. */
  stop(reason: string): void {
    const version = this.predecessor?.version;
    if (version === undefined) return;
    this.stopped = { reason, version };
    this.predecessor = undefined;
  }

  retry(): void {
    if (!this.stopped) return;
    this.stopped = undefined;
    this.answers = { traffic: noAnswers(), probes: noAnswers() };
  }

  private excessErrors(now: number): string | undefined {
    const sources = this.predecessor ? Object.values(this.answers) : [];
    const worse = sources.find(({ next, previous }) => compareErrors(next, previous) === 'worse');
    const doubtful = sources.find(({ next, previous }) => compareErrors(next, previous) === 'doubtful');
    this.doubtfulSince = doubtful && (this.doubtfulSince ?? now);

    const evidence = worse ?? (now - (this.doubtfulSince ?? now) > LONGEST_DOUBT_SECONDS ? doubtful : undefined);
    if (!evidence) return undefined;
    const percent = (outcomes: BackendOutcomes): string => `${brief(100 * errorRate(outcomes))} %`;
    return `it answers ${percent(evidence.next)} errors, the old ${percent(evidence.previous)}`;
  }
}
