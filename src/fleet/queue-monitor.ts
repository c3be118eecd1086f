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
export const NOT_STARTED = 'waiting until the fleet is started';

/** Samples a fleet of workers and their queue. It sends an extra sample when a message arrives while the fleet is at zero. */
export class QueueMonitor {
  readonly feed = new SampleFeed(() => this.measure());
  /** Why samples have the backlog alone. */
  managementProblem: string | undefined;
  private connected: QueueDepth | undefined;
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
    private readonly onOutage: (error: Error) => void,
  ) {
    if (fleet.started) this.connect();
    this.stopTellingJobs = fleet.watchJobs?.(() => this.readJobs());
  }

  /** The monitor connects to the broker when its fleet is started, or earlier if this is called. */
  connect(): QueueDepth {
    return (this.connected ??= new QueueDepth(this.broker, this.queue, this.onOutage));
  }

  async close(): Promise<void> {
    clearInterval(this.wakePoll);
    this.stopTellingJobs?.();
    this.closing.abort();
    await this.connected?.close();
  }

  private get atZero(): boolean {
    return this.fleet.started && this.fleet.wanted === 0;
  }

  /** A scale-in does not wait for an API that was out of reach at the last sample. */
  private async readJobs(): Promise<Jobs | undefined> {
    if (!this.connected || this.managementProblem) return undefined;
    return fetchJobs(this.broker, this.queue, this.closing.signal).catch(() => undefined);
  }

  private async wakeIfNeeded(): Promise<void> {
    if (!this.atZero || this.toldOfWaiting) return;
    const backlog = await this.connect().read();
    if (typeof backlog === 'number' && backlog > 0) this.feed.deliverNow();
  }

  private async measure(): Promise<FleetSample | string> {
    if (!this.connected && !this.fleet.started) return NOT_STARTED;
    const depth = this.connect();
    this.fetching ??= this.fetchActivity().finally(() => (this.fetching = undefined));
    // A sample does not wait for an API that was out of reach the last time, nor while it may have a fleet to wake.
    if (!this.managementProblem && !(this.activity && this.atZero)) await waitAtMost(this.fetching, MANAGEMENT_WAIT_MS);
    if (!this.activity) this.managementProblem ??= 'it is slow to answer';
    const backlog = await depth.read();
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
