import { brief } from '../values';
import { TOLERANCE } from './kubernetes';
import { askFor, hasWork, type Policy, type PolicyResult, type Sample } from './sample';
import { Stabilization } from './stabilization';

export interface KedaOptions {
  /** The triggers' targets for one worker: messages ready or unacked, and messages published a second. */
  queueLength?: number | undefined;
  messageRate?: number | undefined;
}

/** KEDA's cooldown and the HPA's stabilization window, which are both 300 s by default. */
const COOLDOWN_SECONDS = 300;

/**
 * KEDA on a RabbitMQ queue, which is an HPA on each trigger:
 *
 *     request = ⌈metric / target⌉, or the present count if that is within 10 % of it
 *
 * The higher trigger wins, and the highest request of five minutes applies, at most doubling or adding four. It knows
 * neither how long a job takes nor how long one may wait: its targets must be found for each load.
 */
export class Keda implements Policy {
  private readonly stabilization = new Stabilization(COOLDOWN_SECONDS);

  constructor(private readonly options: KedaOptions) {}

  decide(sample: Sample): PolicyResult {
    const { queue, timestamp } = sample;
    if (!queue) throw new Error('wire a queue monitor before KEDA: msg.fleet.queue is missing');
    const { queueLength = Infinity, messageRate = Infinity } = this.options;
    const present = sample.ready + sample.booting;
    const length = queue.backlog + (queue.inProgress ?? 0);

    const exact = Math.max(length / queueLength, (queue.arrived ?? 0) / messageRate);
    const request = Math.abs(exact / present - 1) <= TOLERANCE ? present : Math.ceil(exact - 1e-9);
    const highest = this.stabilization.highest(timestamp, Math.max(request, hasWork(sample) ? 1 : 0));
    const count =
      request > present ? Math.min(request, Math.max(2 * present, present + 4)) : Math.min(present, highest);
    return askFor(sample, Math.max(count, Math.min(1, highest)), `${brief(length)} messages ask for ${request}`);
  }
}
