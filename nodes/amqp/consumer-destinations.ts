/** Pauses a consumer while a Status node reports that a destination of its work is away. */
import { nameOf } from '../../src/amqp/flow/tracker';
import type { Message } from '../../src/messages';
import { isRecord } from '../../src/values';
import type { Engine } from '../../src/work/engine';

export class Destinations {
  /** By id, the nodes that have been heard of. One that is away has its name. */
  private readonly nodes = new Map<string, string | undefined>();

  constructor(
    private readonly consumerId: string,
    private readonly engine: Pick<Engine, 'suspend' | 'resume'>,
  ) {}

  /** The name of a node that is away. */
  get absent(): string | undefined {
    return [...this.nodes.values()].find(Boolean);
  }

  /** Returns whether `msg` came from a Status node. Red and yellow mean that its node is away. */
  note({ status }: Message): boolean {
    if (!isRecord(status) || !isRecord(status.source)) return false;
    const { id, type, name } = status.source as { id: string; type: string; name?: string };
    // A Status node for the whole tab also reports the consumer, which is yellow because it is paused, and its controller.
    if (id === this.consumerId || (/^headroom-/.test(type) && !/publisher|request/.test(type))) return true;

    const isAway = status.fill === 'red' || status.fill === 'yellow';
    // A node that connects after a deploy has lost what it was sent before, although its absence was never reported.
    const isBack = !isAway && (this.nodes.has(id) ? !!this.nodes.get(id) : status.fill === 'green');
    this.nodes.set(id, isAway ? nameOf({ id, type, name }) : undefined);
    if (isAway) this.engine.suspend();
    else if (isBack && !this.absent) void this.engine.resume();
    return true;
  }

  forget(): void {
    if (this.absent) void this.engine.resume();
    this.nodes.clear();
  }
}
