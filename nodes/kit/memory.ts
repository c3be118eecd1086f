/** Where a node keeps its state: the store's folder, or a context store that the node names. */
import { promisify } from 'node:util';
import { Handover } from '../../src/runtime/handover';
import { inSlices } from '../../src/runtime/slices';
import type { State } from '../../src/runtime/state-file';
import type { Store } from '../../src/runtime/store';
import { Turns } from '../../src/turns';
import { reasonOf, shorten } from '../../src/values';
import { onFlowsStarted } from './deploys';
import { involves } from './node-ids';
import { storeOf } from './project-store';
import type { Red, RedNode } from './red';
import type { Status } from './status';

const CONTEXT_KEY = 'state';

/** An error may quote a damaged value of any length. */
const MAX_CAUSE_LENGTH = 200;

/** By the node's path in the store, the state that is not in the folder. Node-RED may empty a node's context at a redeploy. */
const unsaved = new Handover<string, State>();

/**
 * Deletes the state of deleted nodes. A disabled node keeps its state, although Node-RED closes it as removed too. Switching
 * the project or its branch also deletes nothing. That case is recognised because only a deploy has a `diff`.
 */
export function forgetDeletedNodes(red: Red): void {
  let deployed = new Set<string>();
  const forget = async (isDeploy: boolean): Promise<void> => {
    const earlier = deployed;
    deployed = new Set();
    red.nodes.eachNode(({ id }) => void deployed.add(id));
    const deleted = [...earlier].filter((id) => !deployed.has(id));
    if (!isDeploy || !deleted.length) return;
    const isGone = (id: string): boolean => !deployed.has(id) && !red.nodes.getNode(id) && involves(id, deleted);
    const store = storeOf(red);
    for (const id of deleted) unsaved.discard(store.pathOf(id, ''));
    await Promise.all((await store.ids()).filter(isGone).map((id) => store.delete(id)));
  };
  onFlowsStarted(({ diff }) => {
    forget(Boolean(diff)).catch((error) => red.log.warn(`Headroom: ${reasonOf(error)}`));
  });
}

/** Neither method rejects: a node continues to work without its saved state. */
export class Memory {
  /** Resolves when all that was saved so far has been written. */
  written: Promise<void> = Promise.resolve();
  private readonly id: string;
  private readonly path: string;
  private readonly contextKey: string;
  private readonly turns = new Turns();
  private next: State | undefined;
  private inContext = false;
  private unwritable = false;

  constructor(
    private readonly red: Red,
    private readonly node: RedNode,
    private readonly store: Store,
    private readonly status: Status,
    private readonly contextStore: string | undefined,
    part?: string,
  ) {
    this.id = part ? `${node.id}-${part}` : node.id;
    this.contextKey = part ?? CONTEXT_KEY;
    this.path = store.pathOf(this.id, '');
  }

  /**
   * What `restore` makes of the saved state, or `undefined` if there is none. `restore` checks the state and throws if it
   * is damaged; it is then set aside with a warning. State with many `entries` is best restored `inSlices`.
   */
  async load<Restored>(restore: (saved: unknown) => Restored | Promise<Restored>): Promise<Restored | undefined> {
    if (!this.contextStore) await this.inFolder(() => this.store.prepare());
    let saved: unknown;
    try {
      saved = await this.find();
      return saved === undefined ? undefined : await restore(saved);
    } catch (error) {
      await this.setAside(saved, shorten(reasonOf(error), MAX_CAUSE_LENGTH));
      return undefined;
    }
  }

  /** While one write is under way, only the latest of the states saved meanwhile is written after it. */
  save<Saved extends State>(state: Saved): Promise<void> {
    const queued = this.next !== undefined;
    this.next = state;
    if (queued) return this.written;
    const writeNext = (): Promise<void> => {
      const latest = this.next!;
      this.next = undefined;
      return this.write(latest);
    };
    return this.queueWrite(writeNext);
  }

  /** Tries again to write the state that the folder has refused, if there is any. */
  retry(): Promise<void> {
    return this.queueWrite(async () => {
      const refused = !this.contextStore && unsaved.peek(this.path);
      if (refused) await this.write(refused);
    });
  }

  private queueWrite(write: () => Promise<void>): Promise<void> {
    const warn = (error: unknown): void => this.node.warn(`Its state was not saved: ${reasonOf(error)}`);
    return (this.written = this.turns.run(write).catch(warn));
  }

  private async find(): Promise<unknown> {
    const { id } = this;
    const kept = unsaved.peek(this.path);
    if (kept) return kept;
    const stored = this.contextStore ? undefined : await this.store.read(id);
    if (stored !== undefined) return stored;
    // Format 1 was kept in the default context store unless the node named another.
    const context = this.node.context();
    const saved = await promisify(context.get.bind(context))(this.contextKey, this.contextStore);
    this.inContext = saved !== undefined;
    return saved;
  }

  private async write(given: State): Promise<void> {
    const { id } = this;
    const state = given.entries ? { ...given, entries: await gather(given.entries) } : given;
    if (this.contextStore) {
      unsaved.leave(this.path, state);
      return this.setContext(state);
    }
    if (!(await this.inFolder(() => this.store.write(id, state)))) return unsaved.leave(this.path, state);
    unsaved.discard(this.path);
    if (this.inContext) await this.setContext(undefined);
  }

  private async setAside(saved: unknown, cause: string): Promise<void> {
    const { id } = this;
    unsaved.discard(this.path);
    const file = await this.store.setAside(id, this.inContext ? saved : undefined).catch(() => undefined);
    if (this.inContext) await this.setContext(undefined).catch(() => {});
    this.node.warn(
      `Starting afresh, since its saved state is damaged: ${cause}${file ? `. It is kept as ${file}` : ''}`,
    );
  }

  private async setContext(state: State | undefined): Promise<void> {
    const context = this.node.context();
    await promisify(context.set.bind(context))(this.contextKey, state, this.contextStore);
    this.inContext = state !== undefined;
  }

  /** Whether the operation on the folder succeeded. The status and the log report a failure. */
  private async inFolder(operation: () => Promise<void>): Promise<boolean> {
    try {
      if (this.red.settings.readOnly) throw new Error('readOnly is set in settings.js');
      await operation();
      this.unwritable = false;
    } catch (error) {
      const advice = `Make ${this.store.folder} writable, or this node's state is lost at a restart`;
      if (!this.unwritable) this.node.warn(`${advice}: ${reasonOf(error)}`);
      this.unwritable = true;
    }
    this.status.caution(this.unwritable ? 'state in memory only' : undefined);
    return !this.unwritable;
  }
}

async function gather(entries: NonNullable<State['entries']>): Promise<unknown[]> {
  const gathered: unknown[] = [];
  for await (const entry of inSlices(entries)) gathered.push(entry);
  return gathered;
}
