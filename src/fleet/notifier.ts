import type { Supervisor } from './core/supervisor';
import type { Warning } from './core/warning';
import { OutputLog } from './output-log';
import type { Adjustment, FleetEvent } from './types';

/**
 * Each event costs about 0.05 ms, for a log line and a message. Further events wait for the next turn of the event
 * loop.
 */
const EVENTS_PER_TURN = 50;

/** What a live fleet tells its listeners: events, output, and that its state has changed. */
export class Notifier {
  readonly output = new OutputLog();
  readonly eventListeners = new Set<(event: FleetEvent) => void>();
  readonly changeListeners = new Set<() => void>();
  readonly adjustmentListeners = new Set<(adjustment: Adjustment) => void>();
  warning: string | undefined;
  private lastSummary = '';
  private readonly queued: FleetEvent[] = [];
  private sentThisTurn = 0;

  /** `isLast`: the instance has gone, and its output is no longer kept. */
  event(event: Omit<FleetEvent, 'timestamp'>, isLast = false): void {
    const { id = '' } = event;
    const output = event.event === 'failed' ? this.output.lastLines(id) : [];
    if (isLast) this.output.forget(id);
    this.queued.push({ ...event, ...(output.length > 0 && { output }), timestamp: Date.now() });
    this.sendQueued();
  }

  /** Tells of all that has happened to the supervisor since the last call. */
  notifyFrom({ events, adjustments, roster }: Supervisor): void {
    for (const { event, id, reason } of events.splice(0))
      this.event({ event, ...(id && { id }), reason }, !roster.get(id ?? ''));
    for (const adjustment of adjustments.splice(0))
      for (const listener of this.adjustmentListeners) listener(adjustment);
  }

  /** A warning is an event when it begins, and not again while it lasts. */
  warn(warning: Warning | undefined): void {
    const isNew = warning?.text !== this.warning;
    this.warning = warning?.text;
    if (isNew && warning && !warning.reported) this.event({ event: 'warning', reason: warning.text });
  }

  /** Tells of a change only if these values, or the warning, differ from the last. */
  state(values: unknown[]): void {
    const summary = [...values, this.warning].join();
    if (summary === this.lastSummary) return;
    this.lastSummary = summary;
    for (const listener of this.changeListeners) listener();
  }

  private sendQueued(): void {
    while (this.queued.length && this.sentThisTurn < EVENTS_PER_TURN) {
      if (this.sentThisTurn++ === 0) setImmediate(() => this.beginTurn());
      const event = this.queued.shift()!;
      for (const listener of this.eventListeners) listener(event);
    }
  }

  private beginTurn(): void {
    this.sentThisTurn = 0;
    this.sendQueued();
  }
}
