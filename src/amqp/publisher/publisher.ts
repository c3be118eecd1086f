import { setImmediate as nextTurn } from 'node:timers/promises';
import type { DiskStore } from '../../disk/store';
import type { Message } from '../../messages';
import type { Outgoing } from '../../messages/queue';
import { waitAtMost } from '../wait';
import { backoffFor, concernsLane, resumesOnConnect, sideLaneFor, waitingGroupsOf } from './refusals';
import type { Lane } from './lane';
import { OutboxMigration } from './legacy-outbox';
import { Outbox, outboxAccount } from './outbox';
import { followSettings, MAX_MEMORY_BYTES, memoryOf, type OutboxEntry } from './entry';
import type { Deliveries, PublisherListener, PublisherOptions, PublisherState, Publishing } from './types';
import type { Refusal, Sender, SenderListener, WaitingGroup } from './types';
import { WINDOW } from './window';

export interface OutboxOptions extends PublisherOptions {
  /** The most messages that may wait in memory while they cannot be stored. */
  buffer: number;
  /** Without one, new messages wait in memory. */
  limitBytes: number | undefined;
  /** Whether to open the store, which may hold messages from before even without a limit. */
  usesStore: boolean;
}

/** A message is stored after one to two ticks. Half a second is then left to write it within its first second. */
const TICK_MS = 250;
/** Past this much memory, messages are stored without waiting. While the broker is away, all of them must be written anyway. */
const STORE_AT_BYTES = { open: 64 * 2 ** 20, away: 2 ** 19 };
/** What has been sent has this long to be confirmed when the node closes, so that it is not sent twice. */
const GRACE_MS = 3000;
/** Longer than a busy disk or a slow uplink holds up a confirm, and shorter than heartbeats take to notice a dead peer. */
const STALLED_MS = 5000;
/** A consumer that starts together with the publisher has declared its queue by then. */
const REPORT_AFTER_MS = 1000;

/**
 * Store and forward to RabbitMQ, in order and at least once. A message waits until it is confirmed. It fails only if it
 * cannot be encoded, or if there is no room for it.
 */
export class Publisher implements Publishing {
  private readonly sender: Sender;
  private readonly outbox: Outbox;
  private readonly migration: OutboxMigration;
  private readonly release: (() => Promise<void>) | undefined;
  private readonly timer = setInterval(() => this.tick(), TICK_MS).unref();
  private saving: Promise<void> | undefined;
  private progressAt = performance.now();
  private hasProgress = false;
  private wasOpen = false;
  private isFeeding = false;
  private phase: 'running' | 'finishing' | 'closed' = 'running';
  private finished: (() => void) | undefined;

  constructor(
    connect: (listener: SenderListener) => Sender,
    private readonly store: DiskStore,
    private readonly options: OutboxOptions,
    private readonly deliveries: Deliveries,
    private readonly listener: PublisherListener,
  ) {
    const limit = options.limitBytes === undefined ? undefined : { bytes: options.limitBytes, dropOldest: false };
    this.outbox = new Outbox(store, outboxAccount(options.nodeId), limit, () => this.feed());
    const stateChanged = (): void => {
      if (store.isOpen) this.outbox.reload();
      else if (limit) listener.warn(`${store.fault}. Until then, waiting messages are lost at a restart`);
      this.tick();
    };
    this.migration = new OutboxMigration(options.legacyFolder, store, this.outbox.main.list, listener, stateChanged);
    this.release = options.usesStore ? store.use({ stateChanged }) : undefined;
    this.sender = connect({
      confirmed: (entry) => this.confirmed(entry),
      refused: (entry, refusal) => this.refused(entry, refusal),
      failed: (entry, reason) => {
        this.outbox.endSending(entry);
        this.fail(entry, reason);
      },
      returned: (entry) => this.outbox.putBack(entry, this.outbox.endSending(entry)),
      changed: () => this.senderChanged(),
      lost: (reason) => listener.warn(`reconnecting: ${reason}`),
    });
  }

  get state(): PublisherState {
    const { outbox, store, options } = this;
    const { phase, fault } = this.sender.state;
    const storeFault = options.limitBytes === undefined ? undefined : store.fault;
    const known = { isConnected: phase === 'open', waiting: outbox.length, storeFault };
    const held = outbox.lanes.find(({ reason }) => reason)?.reason;
    const problem = outbox.fault ?? this.migration.fault ?? (phase === 'blocked' ? undefined : (fault ?? held));
    if (problem) return { ...known, health: 'failing', problem };
    if (phase === 'idle') return { ...known, health: 'idle' };
    if (phase !== 'open') return { ...known, health: 'delayed', problem: fault ?? 'connecting' };
    if (this.isStalled) return { ...known, health: 'delayed', problem: 'the broker is not confirming' };
    return { ...known, health: 'working' };
  }

  get outboxBytes(): number | undefined {
    return this.release && this.store.isOpen ? this.outbox.bytes : undefined;
  }

  publish(msg: Message, outgoing: Outgoing): Promise<void> {
    if (this.phase === 'closed') throw new Error('Not published: the publisher has stopped');
    this.makeRoom(memoryOf(outgoing));
    return new Promise((resolve, reject) => {
      const done = (failure?: string): void => (failure ? reject(new Error(failure)) : resolve());
      this.outbox.add({ outgoing, msg, done, isUnacked: this.deliveries.stateOf(msg) === 'unacked' });
      this.feed();
    });
  }

  waitingGroups(): Promise<WaitingGroup[]> {
    const reason = this.sender.state.fault ?? 'They are being sent';
    return waitingGroupsOf(this.outbox, this.store, this.options.fixedKey, reason);
  }

  retryNow(): void {
    this.outbox.resume(() => Infinity);
    this.feed();
  }

  async discard(id: string): Promise<number> {
    const lane = this.outbox.lanes.find(({ list, reason }) => list === id && reason);
    if (!lane) throw new Error('These messages are not held any more');
    return this.outbox.discard(lane);
  }

  async close(): Promise<{ stored: number; unstored: Message[] }> {
    const { outbox, sender } = this;
    this.phase = 'finishing';
    if (sender.inFlight && !this.isStalled) {
      await waitAtMost(new Promise<void>((resolve) => (this.finished = resolve)), GRACE_MS);
    }
    const closing = sender.close();
    // Messages that were already on their way to this node arrive in the next turn.
    await Promise.all([nextTurn(), this.release && this.store.flush()]);
    clearInterval(this.timer);
    this.phase = 'closed';
    await Promise.all([this.saving, this.migration.stop()]);
    this.outbox.review(this.deliveries);
    await outbox.save(Boolean, Boolean);

    const unstored = outbox.entries.filter(({ storedIn }) => !storedIn);
    const stored = outbox.length - unstored.length;
    for (const { done } of outbox.entries) done?.();
    await Promise.all([this.release?.(), closing]);
    return { stored, unstored: unstored.map(({ msg }) => msg) };
  }

  private get isStalled(): boolean {
    return performance.now() - this.progressAt > STALLED_MS;
  }

  private makeRoom(bytes: number): void {
    const { outbox, store, options } = this;
    const { count, bytes: used } = outbox.unstored;
    const fault = options.limitBytes === undefined ? 'Turn Outbox on, or raise Buffer' : (store.fault ?? outbox.fault);
    if (fault && count >= options.buffer) {
      throw new Error(`${fault}: not published, since the buffer of ${options.buffer} messages is full`);
    }
    if (used + bytes > MAX_MEMORY_BYTES) {
      const advice = fault ?? 'Publish more slowly, or use a faster disk';
      throw new Error(`${advice}: not published, since the buffer of ${MAX_MEMORY_BYTES / 2 ** 20} MB is full`);
    }
    const storeAt = this.sender.state.phase === 'open' ? STORE_AT_BYTES.open : STORE_AT_BYTES.away;
    if (!fault && (count >= options.buffer || used > storeAt)) this.save(Infinity);
  }

  private feed(): void {
    const { store, sender } = this;
    if (sender.state.phase === 'idle' && this.phase === 'running' && this.outbox.length) sender.connect();
    // What the store holds goes first, and is not known until the store is open.
    const isLoading = this.release && !store.fault && (!store.isOpen || this.migration.blocksNewMessages);
    // The sender answers at once for a message that it cannot send, which would come back here.
    if (!this.isFeeding && !isLoading) {
      this.isFeeding = true;
      for (const lane of this.outbox.turns) if (!this.feedFrom(lane)) break;
      this.isFeeding = false;
    }
    if (!sender.inFlight) this.finished?.();
    this.listener.changed();
  }

  /** Returns whether the sender has room for other lanes. */
  private feedFrom(lane: Lane): boolean {
    const { outbox, sender } = this;
    while (lane.hasRoom && sender.admits() && (this.phase === 'running' || !lane.unread)) {
      // A long run of held keys is read from the main lane only as fast as it is written to their own lanes.
      if (lane.isMain && outbox.loadedCount > 2 * WINDOW.count) {
        if (this.store.isOpen && !outbox.fault) this.save(Infinity);
        break;
      }
      const entry = lane.peek();
      if (!entry) break;
      followSettings(entry.outgoing, this.options);
      const held = lane.isMain && outbox.laneCount > 1 && outbox.findLane('key', entry.outgoing.routingKey);
      if (held && !entry.isUnacked) outbox.putBack(lane.shift(), held);
      else if (sender.admits(entry)) sender.send(lane.startSending());
      else return false;
    }
    return true;
  }

  private confirmed(entry: OutboxEntry): void {
    this.hasProgress = true;
    this.outbox.endSending(entry).confirmed();
    this.listener.confirmed(entry.msg);
    this.outbox.remove(entry);
    this.feed();
  }

  private refused(entry: OutboxEntry, refusal: Refusal): void {
    const { outbox, listener } = this;
    const { msg, isUnacked } = entry;
    const from = this.outbox.endSending(entry);
    const stays = concernsLane(refusal, from, this.options.fixedKey !== '');
    this.hasProgress = true;
    if (!stays && isUnacked && this.deliveries.stateOf(msg) === 'unacked') {
      // Here it would use up its consumer's prefetch, and so stop the other keys.
      this.deliveries.retry(msg, refusal.reason);
      return this.fail(entry, refusal.reason);
    }

    const lane = stays ? from : sideLaneFor(outbox, entry, refusal);
    const now = performance.now();
    outbox.putBack(entry, lane);
    lane.refused(refusal.reason, backoffFor(refusal), now);
    if (lane.shouldReport(refusal.of === 'message' ? 0 : REPORT_AFTER_MS, now)) {
      const notice = `${refusal.reason}. The message waits, and is sent again`;
      listener.warn(notice);
      // Catch may lead to an ack node, which would settle a delivery that is still to be published.
      if (!isUnacked) listener.notice(notice, msg);
    }
    this.feed();
  }

  private fail(entry: OutboxEntry, reason: string): void {
    if (!entry.done) this.listener.failed(reason, entry.msg);
    this.outbox.remove(entry, reason);
    this.feed();
  }

  private senderChanged(): void {
    const isOpen = this.sender.state.phase === 'open';
    if (isOpen && !this.wasOpen) {
      this.outbox.resume((lane) => (resumesOnConnect(lane) ? Infinity : 0));
      this.hasProgress = true;
    }
    this.wasOpen = isOpen;
    this.feed();
  }

  private tick(): void {
    const now = performance.now();
    if (this.hasProgress || !this.sender.inFlight) this.progressAt = now;
    this.hasProgress = false;
    this.migration.proceed(now);
    this.outbox.review(this.deliveries);
    this.save(this.store.clock.now() - 1000 * TICK_MS);
    this.outbox.resume(() => now);
    this.feed();
  }

  /** Stores what has waited since this time of the store. Messages that are moving need no room on a full disk. */
  private save(before: number): void {
    const { outbox } = this;
    const isMoving = ({ list }: OutboxEntry): boolean =>
      list === outbox.main.list && !outbox.main.reason && this.sender.state.phase === 'open' && !this.isStalled;
    const { fault } = outbox;
    if (this.phase === 'closed') return;
    this.saving ??= outbox
      .save((entry) => entry.position <= before && !(fault && isMoving(entry)), isMoving)
      .then(() => {
        this.saving = undefined;
        this.feed();
      });
  }
}
