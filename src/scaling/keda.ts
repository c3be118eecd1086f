import { TOLERANCE } from './kubernetes';
import { askFor, hasWork, type Policy, type PolicyResult, type Sample } from './sample';
import { Stabilization } from './stabilization';
import { counted, rounded } from './words';

export interface KedaOptions {
  /** The triggers' targets for one worker: messages ready or unacked, and messages published a second. */
  queueLength?: number | undefined;
  messageRate?: number | undefined;
  /** The stabilization window, in seconds. The highest request within it applies. */
  stabilization: number;
}

/** KEDA's default for the seconds without work after which the last worker is removed. */
const COOLDOWN_SECONDS = 300;

/**
 * KEDA on a RabbitMQ queue, which is an HPA on each trigger:
 *
 *     request = ⌈metric / target⌉, or the present count if that is within 10 % of it
 *
 * The higher trigger wins, and the highest request of the stabilization window applies, at most doubling or adding four.
 * It knows neither how long a job takes nor how long one may wait: its targets must be found for each load.
 */
export class Keda implements Policy {
  private readonly requests: Stabilization;
  private readonly cooldown = new Stabilization(COOLDOWN_SECONDS);

  constructor(private readonly options: KedaOptions) {
    this.requests = new Stabilization(options.stabilization);
  }

  decide(sample: Sample): PolicyResult {
    const { queue, timestamp } = sample;
    if (!queue) throw new Error('wire a queue monitor before KEDA: msg.fleet.queue is missing');
    const { queueLength = Infinity, messageRate = Infinity } = this.options;
    const { backlog, inProgress = 0, arrived = 0 } = queue;
    const present = sample.ready + sample.booting;

    const [forLength, forRate] = [(backlog + inProgress) / queueLength, arrived / messageRate];
    const exact = Math.max(forLength, forRate);
    const request = Math.abs(exact / present - 1) <= TOLERANCE ? present : Math.ceil(exact - 1e-9);
    const highest = this.requests.highest(timestamp, request);
    const count =
      request > present ? Math.min(request, Math.max(2 * present, present + 4)) : Math.min(present, highest);
    const lastWorker = this.cooldown.highest(timestamp, Number(hasWork(sample)));

    const cause =
      forRate > forLength
        ? `Messages arrive at ${rounded(arrived)} a second`
        : `The queue holds ${counted(backlog + inProgress, 'message')}`;
    const held = count > request ? `, and ${highest} were asked for a short time ago` : '';
    return askFor(sample, Math.max(count, lastWorker), `${cause}, which asks for ${counted(request, 'worker')}${held}`);
  }
}
