import { askFor, hold, type Policy, type Sample, type PolicyResult } from './sample';
import { Stabilization } from './stabilization';
import { counted, rounded } from './words';

export interface HpaPolicyOptions {
  /** CPU %. */
  target: number;
  /** The seconds between decisions, and the stabilization window in seconds. */
  period: number;
  stabilization: number;
}

export const TOLERANCE = 0.1;

/**
 * Kubernetes' Horizontal Pod Autoscaler:
 *
 *     ratio = CPU / target        request = ⌈ratio × ready⌉, or the present count if the ratio is within 10 % of 1
 *
 * When it would grow, booting instances count as idle. It applies the highest request of the stabilization window, at
 * most doubling. It never looks ahead, so its spare capacity is whatever the target leaves.
 */
export class KubernetesHpa implements Policy {
  private readonly requests: Stabilization;
  private due = -Infinity;

  constructor(private readonly options: HpaPolicyOptions) {
    this.requests = new Stabilization(options.stabilization);
  }

  decide(sample: Sample): PolicyResult {
    const { timestamp, cpu, ready, booting } = sample;
    const { target, period, stabilization } = this.options;
    const all = ready + booting;
    const ahead = this.due - timestamp;
    if (ahead > 0 && ahead <= period * 1000)
      return hold(sample, `No decision is due, because the HPA decides every ${period} s`);
    // Kubernetes does the same when it starts. This way, a redeploy cannot shrink the fleet at once.
    if (Math.abs(ahead) === Infinity || ahead > 0) this.requests.highest(timestamp, all);
    this.due = (Math.abs(ahead) < period * 1000 ? this.due : timestamp) + period * 1000;

    const count = request(cpu / target, ready, all);
    const highest = this.requests.highest(timestamp, count);
    const why = `The CPU is at ${rounded(cpu)} % with a target of ${target} %, which asks for ${counted(count, 'instance')}`;
    const held = highest > count ? `, and ${highest} were asked for in the last ${stabilization} s` : '';
    return askFor(sample, Math.min(highest, Math.max(2 * all, 4)), why + held);
  }
}

function request(ratio: number, ready: number, all: number): number {
  const diluted = ratio > 1 ? (ratio * ready) / all : ratio;
  const steady = ratio > 1 ? diluted <= 1 + TOLERANCE : ratio >= 1 - TOLERANCE;
  return steady || !ready ? all : Math.ceil(ratio * ready - 1e-9);
}
