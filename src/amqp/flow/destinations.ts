/** Pauses a consumer while a Status node reports that a destination of its work is away. */
import type { Message } from '../../messages';
import { isRecord } from '../../values';
import type { Clock } from '../../work/clock';
import type { Engine } from '../../work/engine';
import { nameOf } from './tracker';

/** A node shows the status of a call and sends its result together, but the two may arrive in either order. */
const SAME_CALL_MS = 1000;
/** A node that is reconnecting reports each attempt, which Node-RED's own nodes make every 15 s or sooner. */
const MAX_SILENCE_MS = 60_000;
/** A Status node for the whole tab reports these too. A publisher is red when its queue needs the consumer most. */
const NO_DESTINATION = /^(headroom-|debug$)/;

/**
 * A node that answers deliveries may stay red until its next call, so it holds the consumer only until a delivery fails
 * or it falls silent. A node that ends a path may drop what it gets while it is away, so only its own status ends the pause.
 */
export class Destinations {
  private readonly heardOf = new Set<string>();
  /** By id. */
  private readonly away = new Map<string, { name: string; reportedAt: number }>();
  private failedAt = -Infinity;

  constructor(
    private readonly engine: Pick<Engine, 'suspend' | 'resume' | 'proceed'>,
    private readonly clock: Pick<Clock, 'now'>,
    private readonly endsPath: (id: string) => boolean,
  ) {}

  /** The name of a node that is away. */
  get absent(): string | undefined {
    const [first] = this.away.values();
    return first?.name;
  }

  /** Returns whether `msg` came from a Status node. Red and yellow mean that its node is away. */
  note({ status }: Message): boolean {
    if (!isRecord(status) || !isRecord(status.source)) return false;
    const source = status.source as { id: string; type: string; name?: string };
    if (NO_DESTINATION.test(source.type)) return true;

    const { id } = source;
    const now = this.clock.now();
    // A node that connects after a deploy has lost what it was sent before, although its absence was never reported.
    const hasConnected = !this.heardOf.has(id) && status.fill === 'green';
    this.heardOf.add(id);
    if (status.fill !== 'red' && status.fill !== 'yellow') {
      if ((this.away.delete(id) || hasConnected) && !this.away.size) void this.engine.resume();
    } else if (now - this.failedAt > SAME_CALL_MS || this.endsPath(id)) {
      this.away.set(id, { name: nameOf(source), reportedAt: now });
      this.engine.suspend();
    }
    return true;
  }

  workFailed(): void {
    this.failedAt = this.clock.now();
    if (this.dismiss((id) => !this.endsPath(id))) this.engine.proceed();
  }

  /** Call it now and then. */
  review(): void {
    const silentSince = this.clock.now() - MAX_SILENCE_MS;
    if (this.dismiss((id, reportedAt) => reportedAt < silentSince && !this.endsPath(id))) void this.engine.resume();
  }

  /** Call it after a deploy. A node that no Status node watches any more cannot report that it is back. */
  keepOnly(isWatched: (id: string) => boolean): void {
    if (this.dismiss((id) => !isWatched(id))) void this.engine.resume();
  }

  forget(): void {
    this.keepOnly(() => false);
    this.heardOf.clear();
  }

  /** Waits no longer for the nodes that match. Returns whether that ends the pause. */
  private dismiss(matches: (id: string, reportedAt: number) => boolean): boolean {
    if (!this.away.size) return false;
    for (const [id, { reportedAt }] of this.away) if (matches(id, reportedAt)) this.away.delete(id);
    return !this.away.size;
  }
}
