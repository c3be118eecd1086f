import { FOLDER_IN_USE } from '../../src/disk/protocol';
import type { PublisherState, Publishing } from '../../src/amqp/publisher/types';
import type { Metric } from '../../src/runtime/metrics';
import type { Host } from '../kit/define';

/** The status is worked out at most this often, and not for each message. */
const REFRESH_MS = 100;
/** A Catch node can hide a failure, so it is logged too. A text is logged once in this time. */
const LOG_MS = 60_000;
const MAX_LOGGED_TEXTS = 20;
/** The warning about a loop stays for this long after its last message. */
const LOOP_MS = 60_000;

/** A publisher's counts, status line, log and metrics. */
export class PublisherStatus {
  private confirmed = 0;
  private failed = 0;
  private client: Publishing | undefined;
  private timer: NodeJS.Timeout | undefined;
  private readonly logged = new Set<string>();
  private loggedSince = -Infinity;
  private failureLoggedAt = -Infinity;
  private loop: { text: string; expiry: NodeJS.Timeout } | undefined;

  constructor(private readonly host: Host) {}

  follow(client: Publishing): void {
    this.client = client;
    this.host.metrics(() => this.metricsOf(client));
    this.show();
  }

  changed(): void {
    this.timer ??= setTimeout(() => this.show(), REFRESH_MS).unref();
  }

  countConfirmed(): void {
    this.confirmed++;
  }

  countFailure(reason: string): void {
    this.failed++;
    this.changed();
    if (performance.now() - this.failureLoggedAt < LOG_MS) return;
    this.failureLoggedAt = performance.now();
    this.host.warn(`${reason} (${this.failed} not published so far)`);
  }

  warn(text: string): void {
    if (performance.now() - this.loggedSince > LOG_MS) {
      this.logged.clear();
      this.loggedSince = performance.now();
    }
    if (this.logged.has(text) || this.logged.size >= MAX_LOGGED_TEXTS) return;
    this.logged.add(text);
    this.host.warn(text);
  }

  /** A delivery is published back to the queue that it came from. */
  loops(queue: string): void {
    if (this.loop) return void this.loop.expiry.refresh();
    const text = `Check Routing key: messages go back to "${queue}", which they came from, and may loop for ever`;
    const forget = (): void => {
      this.loop = undefined;
      this.changed();
    };
    this.loop = { text, expiry: setTimeout(forget, LOOP_MS).unref() };
    this.warn(text);
    this.changed();
  }

  private show(): void {
    this.timer = undefined;
    const { status, red } = this.host;
    const state = this.client!.state;
    const { health, problem, waiting, storeFault } = state;
    const isShutOut = storeFault?.startsWith(FOLDER_IN_USE);
    const memoryOnly = red.settings.readOnly
      ? 'readOnly is set in settings.js, so nothing is stored'
      : 'state in memory only';
    const withCount = (text = ''): string => (waiting ? `${waiting} waiting: ${text}` : text);

    if (isShutOut) status.error(withCount(storeFault));
    else if (health === 'failing') status.error(withCount(problem));
    else if (health === 'delayed') status.waiting(withCount(problem));
    else if (health === 'idle') status.idle('connects at the first message');
    else if (this.loop) status.waiting(this.loop.text);
    else status.ok(this.countsOf(state));
    status.caution(storeFault && !isShutOut ? memoryOnly : undefined);
  }

  private countsOf({ waiting, dropped }: PublisherState): string {
    const others = Object.entries({ failed: this.failed, dropped, waiting }).filter(([, count]) => count);
    return [`${this.confirmed} confirmed`, ...others.map(([name, count]) => `${count} ${name}`)].join(', ');
  }

  private metricsOf({ state: { isConnected, waiting, dropped }, outboxBytes }: Publishing): Metric[] {
    return [
      { name: 'publisher_connected', help: '1 while the broker takes messages.', value: Number(isConnected) },
      { name: 'publisher_confirmed_total', help: 'Messages that the broker has confirmed.', value: this.confirmed },
      { name: 'publisher_failed_total', help: 'Messages that went to Catch and are not kept.', value: this.failed },
      { name: 'publisher_dropped_total', help: 'Old messages that a full local queue has dropped.', value: dropped },
      { name: 'publisher_waiting', help: 'Messages accepted and not yet confirmed.', value: waiting },
      { name: 'publisher_outbox_bytes', help: 'The disk space that the outbox takes.', value: outboxBytes },
    ];
  }
}
