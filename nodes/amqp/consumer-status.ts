/** What a consumer of a real queue shows under its node, and says in the log. */
import type { Plan } from '../../src/amqp/consumer/plan';
import type { Progress } from '../../src/amqp/consumer/progress';
import type { Prepared } from '../../src/amqp/consumer/topology';
import type { ConsumerSample } from '../../src/messages';
import { brief, briefSeconds, shorten } from '../../src/values';
import type { Host } from '../kit/define';
import { anyAckNode } from './ack';

interface StatusOptions {
  queue: string;
  stem: string;
  observe: boolean;
  orderBy: string;
  ackTimeout: number;
}

/** Seconds in flight after which the status asks whether a delivery has been forgotten. */
const OVERDUE = 5;
/** The rate that is shown follows the samples with this time constant, in seconds, however short they are. */
const SMOOTHING = 1;
/** Failures are logged at most this often, in at most so many lines. Those with one cause share a line. */
const LOG_EVERY_MS = 1000;
const LOG_LINES = 10;

export class ConsumerStatus {
  /** A controller is wired to the input, and has not been heard. */
  awaitingController = false;
  private rate: number | undefined;
  private warnings: string[] = [];
  private before: Progress | undefined;
  private readonly unlogged = new Map<string, number>();
  private lastRefusal = '';
  private loggedAt = -Infinity;

  constructor(
    private readonly options: StatusOptions,
    private readonly host: Host,
  ) {}

  prepared({ createdQueue, createdExchange, unbound }: Prepared, { warnings }: Plan): void {
    const { host, options } = this;
    if (createdQueue) host.warn(`Check Queue: ${options.queue} did not exist, and was created`);
    if (createdExchange) host.warn('Check Bind to exchange: that exchange did not exist, and was created');
    for (const { exchange, key } of unbound) host.log(`Removed the binding of "${key}" to exchange ${exchange}`);
    for (const warning of warnings) if (!this.warnings.includes(warning)) host.warn(warning);
    this.warnings = warnings;
  }

  sampled({ payload, consumer: { seconds = SMOOTHING } }: ConsumerSample): void {
    const rate = this.rate ?? payload;
    this.rate = payload ? rate + Math.min(1, seconds / SMOOTHING) * (payload - rate) : 0;
  }

  /** A Catch node can swallow the error, so the log has it too. */
  failed(problem: string): void {
    const line = this.unlogged.has(problem) || this.unlogged.size < LOG_LINES ? problem : 'failures with other causes';
    this.unlogged.set(line, (this.unlogged.get(line) ?? 0) + 1);
    if (performance.now() - this.loggedAt >= LOG_EVERY_MS) this.flushLog();
  }

  flushLog(): void {
    if (!this.unlogged.size) return;
    this.loggedAt = performance.now();
    for (const [problem, count] of this.unlogged)
      this.host.warn(count > 1 ? `${problem} (${count} messages)` : problem);
    this.unlogged.clear();
  }

  lost(error: Error, isFirst: boolean): void {
    if (isFirst) this.host.warn(`reconnecting: ${error.message}`);
    this.rate = undefined;
    this.host.status.error(`reconnecting: ${error.message}`);
  }

  show(progress: Progress): void {
    const { status } = this.host;
    const { prefetch, inFlight, backlog, aside, parked, lastParkReason } = progress;
    this.logChanges(progress);

    const rate = this.rate === undefined ? '' : `${brief(this.rate)}/s, `;
    const held = aside ? `, ${aside} to retry` : '';
    const flowing = `${rate}${inFlight} of ${prefetch} in flight, ${backlog} waiting${held}`;
    const live = this.options.observe ? `${backlog} waiting` : flowing;

    const obstacle = this.obstacle(progress);
    const parkedNote = parked ? `${parked} parked${lastParkReason && `: ${shorten(lastParkReason, 40)}`}` : '';
    const notes = [parkedNote, ...this.cautions(progress)].filter(Boolean);
    if (obstacle) status.waiting([obstacle, ...notes].join(' · '));
    else if (notes.length) status.waiting([...notes, live].join(' · '));
    else status.ok(live);
  }

  /** What keeps the consumer from its work. */
  private obstacle(progress: Progress): string | undefined {
    const { inFlight, backlog, uncopied, outage, oldest, refusedFor } = progress;
    if (uncopied) return `holding ${uncopied.count}: ${this.copyAdvice(uncopied.reason)}`;
    if (this.awaitingController) return `waiting for the adaptive node to set a rate, ${backlog} waiting`;
    if (outage) return `service down, probing: ${outage}`;
    if (progress.crowdedOut) return `mend the work: ${progress.aside} failing hold up the rest`;
    if (inFlight && !anyAckNode()) return `${inFlight} unacked: add an ack node after the work`;
    if (oldest >= Math.min(OVERDUE, this.options.ackTimeout / 2)) {
      return `${inFlight} unacked, one for ${Math.round(oldest)} s: does every path reach an ack node?`;
    }
    if (progress.paused) return `paused, ${backlog} waiting`;
    if (refusedFor > 0) return `refused by the service: pausing ${briefSeconds(refusedFor)}, ${backlog} waiting`;
    return undefined;
  }

  /** What is amiss beside its work. */
  private cautions({ unused, keyMissing, retrying }: Progress): string[] {
    return [
      unused ? 'check Queue: it was created, and is unused' : '',
      keyMissing ? `check Order by: msg.${this.options.orderBy} is missing` : '',
      ...this.warnings,
      retrying ? `retrying: ${shorten(retrying, 40)}` : '',
    ];
  }

  private copyAdvice(reason: string): string {
    const rights = `grant the rights to configure, write and read ${this.options.stem}.*`;
    return /refused for this user/.test(reason) ? `${rights} (${reason})` : `no copy to retry or park: ${reason}`;
  }

  private logChanges(progress: Progress): void {
    const { host, before } = this;
    const { uncopied, outage, parked } = progress;
    this.before = progress;
    if (performance.now() - this.loggedAt >= LOG_EVERY_MS) this.flushLog();
    if (uncopied && uncopied.reason !== this.lastRefusal) {
      host.warn(`Holding failed messages unacked: ${this.copyAdvice(uncopied.reason)}`);
      this.lastRefusal = uncopied.reason;
    }
    if (parked > (before?.parked ?? 0))
      host.log(`${parked} parked in ${this.options.stem}.parked: send unpark to retry`);
    if (outage && !before?.outage) host.warn(`The service is down, and gets only probes: ${outage}`);
    if (!outage && before?.outage) host.log('The service is back');
  }
}
