import { brief } from '../values';
import { hold, verdict, type Policy, type Sample, type Verdict } from './sample';

export interface KubernetesOptions {
  /** CPU %. */
  target: number;
  /** Seconds between decisions, and for which a higher request holds off a lower one. */
  period: number;
  stabilization: number;
}

const TOLERANCE = 0.1;

/**
 * Kubernetes' Horizontal Pod Autoscaler:
 *
 *     ratio = CPU / target        request = ⌈ratio × ready⌉, or the present count if the ratio is within 10 % of 1
 *
 * When it would grow, booting instances count as idle. It applies the highest request of the stabilization window, at
 * most doubling. It never looks ahead, so its spare capacity is whatever the target leaves.
 */
export class KubernetesHpa implements Policy {
  /** The requests that can still be the highest: oldest and highest first. */
  private requests: { timestamp: number; count: number }[] = [];
  private due = -Infinity;

  constructor(private readonly options: KubernetesOptions) {}

  decide(sample: Sample): Verdict {
    const { timestamp, cpu, ready, booting } = sample;
    const { target, period, stabilization } = this.options;
    const all = ready + booting;
    const ahead = this.due - timestamp;
    if (ahead > 0 && ahead <= period * 1000) return hold(sample, `it decides every ${period} s`);
    // As Kubernetes does on its own start, so that a redeploy cannot shrink the fleet at once.
    if (Math.abs(ahead) === Infinity || ahead > 0) this.requests = [{ timestamp, count: all }];
    this.due = (Math.abs(ahead) < period * 1000 ? this.due : timestamp) + period * 1000;

    const count = request(cpu / target, ready, all);
    this.requests = this.requests.filter(
      (old) => old.count > count && timestamp - old.timestamp < stabilization * 1000,
    );
    this.requests.push({ timestamp, count });
    const highest = this.requests[0].count;
    const why = `CPU ${brief(cpu)} % against a target of ${target} % asks for ${count}`;
    const held = highest > count ? `, after ${highest} in the last ${stabilization} s` : '';
    return verdict(sample, Math.min(highest, Math.max(2 * all, 4)), why + held);
  }
}

function request(ratio: number, ready: number, all: number): number {
  const diluted = ratio > 1 ? (ratio * ready) / all : ratio;
  const steady = ratio > 1 ? diluted <= 1 + TOLERANCE : ratio >= 1 - TOLERANCE;
  return steady || !ready ? all : Math.ceil(ratio * ready - 1e-9);
}
