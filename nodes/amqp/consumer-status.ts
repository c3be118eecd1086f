/** What a consumer of a real queue shows under its node, and says in the log. */
import type { Prepared } from '../../src/amqp/consumer/topology';
import type { ConsumerSample, Message } from '../../src/messages';
import { brief } from '../../src/values';
import type { Progress } from '../../src/work/engine';
import type { Failure } from '../../src/work/source';
import type { Host } from '../kit/define';
import {
  cautionsOf,
  copyAdvice,
  obstacleOf,
  prefetchAdvice,
  type AdviceOptions,
  type Notices,
} from './consumer-advice';

interface StatusOptions extends AdviceOptions {
  observe: boolean;
  parkCopy: boolean;
}

/** The rate that is shown follows the samples with this time constant, however short they are. */
const SMOOTHING_SECONDS = 1;
/** Failures are logged at most this often, in at most so many lines. Those with one cause share a line. */
const LOG_EVERY_MS = 1000;
const LOG_LINES = 10;

export class ConsumerStatus {
  private latest: Progress | string = 'The consumer is not connected.';
  private rate: number | undefined;
  private slowness: string | undefined;
  private isControlled = false;
  /** The lasting faults that have been logged. */
  private faults: string[] = [];
  private readonly unlogged = new Map<string, number>();
  private loggedAt = -Infinity;

  constructor(
    private readonly options: StatusOptions,
    private readonly host: Host,
    /** An adaptive node is wired to the input, and has not been heard. */
    private awaitsController: boolean,
  ) {}

  /** The consumer's progress, or why it is not connected. */
  get condition(): Progress | string {
    return this.latest;
  }

  /** A prefetch or a rate has come. Returns whether it was awaited. */
  commanded(): boolean {
    const { awaitsController } = this;
    this.awaitsController = false;
    this.isControlled = true;
    return awaitsController;
  }

  prepared({ createdQueue, createdExchange, unbound }: Prepared): void {
    const { host, options } = this;
    if (createdQueue) host.warn(`Check Queue: ${options.queueName} did not exist, and was created`);
    if (createdExchange) host.warn('Check Bind to exchange: that exchange did not exist, and was created');
    for (const { exchange, key } of unbound) host.log(`Removed the binding of "${key}" to exchange ${exchange}`);
  }

  sampled({ payload, consumer }: ConsumerSample): void {
    const { seconds = SMOOTHING_SECONDS, starved, prefetch, acceptedLatency = 0 } = consumer;
    const { rateLimit, keyPaths } = this.options;
    const rate = this.rate ?? payload;
    this.rate = payload ? rate + Math.min(1, seconds / SMOOTHING_SECONDS) * (payload - rate) : 0;
    const isOwnLimit = rateLimit && !starved && !this.isControlled && !keyPaths.limit;
    this.slowness = isOwnLimit ? prefetchAdvice(rateLimit, this.rate, prefetch, acceptedLatency) : undefined;
  }

  parked({ attempts, reason }: Failure, msg: Message): void {
    const what = this.options.parkCopy ? 'parked' : 'rejected';
    this.failed(`${what} a message after ${attempts} ${attempts === 1 ? 'attempt' : 'attempts'}: ${reason}`, msg);
  }

  /** A Catch node can swallow the error, so the log has it too. */
  failed(problem: string, msg: Message): void {
    const line = this.unlogged.has(problem) || this.unlogged.size < LOG_LINES ? problem : 'failures with other causes';
    this.unlogged.set(line, (this.unlogged.get(line) ?? 0) + 1);
    if (performance.now() - this.loggedAt >= LOG_EVERY_MS) this.flushLog();
    this.host.report(problem, msg);
  }

  flushLog(): void {
    if (!this.unlogged.size) return;
    this.loggedAt = performance.now();
    for (const [problem, count] of this.unlogged)
      this.host.warn(count > 1 ? `${problem} (${count} messages)` : problem);
    this.unlogged.clear();
  }

  stopped(): void {
    this.latest = 'The consumer is stopped.';
  }

  disconnected(error: Error, isFirst: boolean): void {
    if (isFirst) this.host.warn(`reconnecting: ${error.message}`);
    this.latest = `The consumer is not connected: ${error.message}`;
    this.rate = undefined;
    this.host.status.error(`reconnecting: ${error.message}`);
  }

  show(progress: Progress, notices: Notices, skipped: number): void {
    const { host, options } = this;
    const { prefetch, inFlight, backlog, held, retrying } = progress;
    this.logChanges(progress, notices);
    this.latest = progress;

    const rate = this.rate === undefined ? '' : `${brief(this.rate)}/s, `;
    const toRetry = held + retrying ? `, ${held + retrying} to retry` : '';
    const repeats = skipped ? `${skipped} skipped by Unique by, ` : '';
    const live = options.observe
      ? `${backlog} waiting`
      : `${repeats}${rate}${inFlight} of ${prefetch} in flight, ${backlog} waiting${toRetry}`;

    const awaited = this.awaitsController
      ? `waiting for the adaptive node to set a rate, ${backlog} waiting`
      : undefined;
    const obstacle = awaited ?? obstacleOf(progress, notices, options);
    const cautions = [...cautionsOf(progress, notices, options), ...(this.slowness ? [this.slowness] : [])];
    if (obstacle) host.status.waiting([obstacle, ...cautions].join(' · '));
    else if (cautions.length) host.status.waiting([...cautions, live].join(' · '));
    else host.status.ok(live);
  }

  private logChanges({ refused, outage, parked }: Progress, { warnings = [] }: Notices): void {
    const { host, options, latest } = this;
    const before = typeof latest === 'string' ? undefined : latest;
    if (performance.now() - this.loggedAt >= LOG_EVERY_MS) this.flushLog();

    const holding = refused ? [`Holding failed messages unacked: ${copyAdvice(refused.reason, options)}`] : [];
    const faults = [...warnings, ...holding];
    for (const fault of faults) if (!this.faults.includes(fault)) host.warn(fault);
    this.faults = faults;
    if (parked > (before?.parked ?? 0))
      host.log(`${parked} messages of ${options.queueName} are parked: send unpark to retry`);
    if (outage && !before?.outage) host.warn(`The service gets only probes: ${outage}`);
    if (!outage && before?.outage) host.log('The service is back');
  }
}
