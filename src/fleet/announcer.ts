import type { Supervisor } from './core/supervisor';
import type { Warning } from './core/warning';
import { OutputLog } from './output-log';
import type { Adjustment, FleetEvent } from './types';

/** Each event is a line in the log and a message, about 0.05 ms of work. More than this wait for the next turn. */
const EVENTS_PER_TURN = 50;

/** What a live fleet tells its listeners: events, output, and that its state has changed. */
export class Announcer {
  readonly output = new OutputLog();
  readonly eventListeners = new Set<(event: FleetEvent) => void>();
  readonly changeListeners = new Set<() => void>();
  readonly adjustmentListeners = new Set<(adjustment: Adjustment) => void>();
  warning: string | undefined;
  private lastSummary = '';
  private readonly untold: FleetEvent[] = [];
  private toldThisTurn = 0;

  /** `isLast`: the instance has gone, and its output is no longer kept. */
  event(event: Omit<FleetEvent, 'timestamp'>, isLast = false): void {
    const { id = '' } = event;
    const output = event.event === 'failed' ? this.output.lastLines(id) : [];
    if (isLast) this.output.forget(id);
    this.untold.push({ ...event, ...(output.length > 0 && { output }), timestamp: Date.now() });
    this.tell();
  }

  /** Tells of all that has happened to the supervisor since the last call. */
  takeNews({ events, adjustments, roster }: Supervisor): void {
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

  private tell(): void {
    while (this.untold.length && this.toldThisTurn < EVENTS_PER_TURN) {
      if (this.toldThisTurn++ === 0) setImmediate(() => this.beginTurn());
      const event = this.untold.shift()!;
      for (const listener of this.eventListeners) listener(event);
    }
  }

  private beginTurn(): void {
    this.toldThisTurn = 0;
    this.tell();
  }
}
