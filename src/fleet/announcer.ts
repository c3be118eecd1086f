import type { Warning } from './core/warning';
import { OutputLog } from './output-log';
import type { FleetEvent } from './types';

/** What a live fleet tells its listeners: events, output, and that its state has changed. */
export class Announcer {
  readonly output = new OutputLog();
  readonly eventListeners = new Set<(event: FleetEvent) => void>();
  readonly changeListeners = new Set<() => void>();
  warning: string | undefined;
  private lastSummary = '';

  /** `isLast`: the instance has gone, and its output is no longer kept. */
  event(event: Omit<FleetEvent, 'timestamp'>, isLast = false): void {
    const { id = '' } = event;
    const output = event.event === 'failed' ? this.output.lastLines(id) : [];
    if (isLast) this.output.forget(id);
    const stamped = { ...event, ...(output.length > 0 && { output }), timestamp: Date.now() };
    for (const listener of this.eventListeners) listener(stamped);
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
}
