import type { Broker } from '../amqp/broker';
import { fetchJobs } from '../amqp/monitor/jobs';
import { fetchQueue } from '../amqp/monitor/management';
import { ActivityRates, type QueueActivity } from '../amqp/monitor/queue-activity';
import { QueueDepth } from '../amqp/monitor/queue-depth';
import { waitAtMost } from '../amqp/wait';
import type { FleetSample } from '../messages';
import { reasonOf } from '../values';
import { monotonicSeconds } from './clock';
import { SampleFeed } from './sample-feed';
import type { Fleet, Jobs } from './types';

/** How often the queue is looked at while the fleet is at zero. */
const WAKE_POLL_MS = 200;
/** How long a sample waits for the management API. A later answer serves the next sample. */
const MANAGEMENT_WAIT_MS = 1000;

/** Samples a fleet of workers with the queue that they empty, and out of turn when a message meets a fleet at zero. */
export class QueueMonitor {
  readonly feed = new SampleFeed(() => this.measure());
  /** Why samples have the backlog alone. */
  managementProblem: string | undefined;
  private readonly depth: QueueDepth;
  private readonly rates = new ActivityRates();
  private readonly closing = new AbortController();
  private readonly wakePoll = setInterval(() => void this.wakeIfNeeded(), WAKE_POLL_MS);
  private readonly stopTellingJobs: (() => void) | undefined;
  private activity: QueueActivity | undefined;
  private fetching: Promise<void> | undefined;
  /** The last sample has told of messages that no worker was there for. */
  private toldOfWaiting = false;
  private lastTimestamp = 0;

  constructor(
    private readonly fleet: Fleet,
    private readonly broker: Broker,
    private readonly queue: string,
    onOutage: (error: Error) => void,
  ) {
    this.depth = new QueueDepth(broker, queue, onOutage);
    this.stopTellingJobs = fleet.watchJobs?.(() => this.readJobs());
  }

  close(): Promise<void> {
    clearInterval(this.wakePoll);
    this.stopTellingJobs?.();
    this.closing.abort();
    return this.depth.close();
  }

  private get atZero(): boolean {
    return this.fleet.started && this.fleet.wanted === 0;
  }

  /** A scale-in does not wait for an API that was out of reach at the last sample. */
  private async readJobs(): Promise<Jobs | undefined> {
    if (this.managementProblem) return undefined;
    return fetchJobs(this.broker, this.queue, this.closing.signal).catch(() => undefined);
  }

  private async wakeIfNeeded(): Promise<void> {
    if (!this.atZero || this.toldOfWaiting) return;
    const backlog = await this.depth.read();
    if (typeof backlog === 'number' && backlog > 0) this.feed.deliverNow();
  }

  private async measure(): Promise<FleetSample | string> {
    this.fetching ??= this.fetchActivity().finally(() => (this.fetching = undefined));
    // A sample does not wait for an API that was out of reach the last time, nor while it may have a fleet to wake.
    if (!this.managementProblem && !(this.activity && this.atZero)) await waitAtMost(this.fetching, MANAGEMENT_WAIT_MS);
    if (!this.activity) this.managementProblem ??= 'it is slow to answer';
    const backlog = await this.depth.read();
    if (typeof backlog === 'string') return backlog;

    this.toldOfWaiting = this.atZero && backlog > 0;
    this.lastTimestamp = Date.now() + Number(Date.now() === this.lastTimestamp);
    const fleet = { ...this.fleet.state(), queue: { backlog, ...this.activity } };
    return { payload: backlog, timestamp: this.lastTimestamp, fleet };
  }

  private async fetchActivity(): Promise<void> {
    try {
      this.activity = this.rates.update(
        await fetchQueue(this.broker, this.queue, this.closing.signal),
        monotonicSeconds(),
      );
      this.managementProblem = this.activity ? undefined : 'it has no figures for this queue yet';
    } catch (error) {
      this.activity = undefined;
      this.managementProblem = reasonOf(error) || 'it is out of reach';
    }
  }
}
