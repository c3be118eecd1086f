import type { Clock } from './clock';
import { REDELIVER, type Decision } from './decision';
import { InOrder } from './in-order';
import { Job, type Keys } from './job';
import { KeyOrder } from './key-order';
import { LinkedList } from './linked-list';
import { Retries, type RetryOptions } from './retries';
import { Scheduler, type SchedulerOptions } from './scheduler';
import type { Delivery, Failure, Source } from './source';
import { Tally } from './tally';
import { Uniqueness, type DoneKeys } from './unique';
import { MAX_READ_AHEAD_BYTES, MAX_WINDOW, ReadAhead } from './window';

/** Where the work is done. */
export interface Flow {
  /** Absent if no key is in use. It must neither throw nor reject. */
  readKeys?(delivery: Delivery): Keys | Promise<Keys>;
  /** Sets `job.work`, and calls `finish` with the result, at once or later. A failure may still follow an ack. */
  start(job: Job, finish: (job: Job, decision: Decision) => void): void;
  /** The job has been `working` for too long. The flow must finish it. */
  timedOut(job: Job): void;
  parked(job: Job, failure: Failure): void;
}

export interface DispatcherOptions extends SchedulerOptions, RetryOptions {
  prefetch: number;
  /** How far to read ahead for jobs with other keys. */
  ceiling: number;
  /** Seconds. */
  ackTimeout: number;
  doneKeys?: DoneKeys;
}

/** Moves each job from state to state, as `JobState` shows. */
export class Dispatcher {
  readonly scheduler: Scheduler;
  readonly retries: Retries;
  readonly tally: Tally;
  /** Oldest first. */
  private readonly working = new LinkedList<Job>();
  private readonly arrived = new LinkedList<Job>();
  private readonly keyReads = new InOrder();
  private readonly order = new KeyOrder();
  private readonly unique: Uniqueness;
  private readonly readAhead: ReadAhead;
  /** The unsettled jobs, and the size of their bodies. */
  private readonly held = { count: 0, bytes: 0 };
  private prefetch: number;
  private window = -1;
  /** Messages that the source had ready at its last count, less those that have come since. */
  private expected = 0;
  private isOpen = false;
  private isControlled = false;
  private isReleasing = false;
  /** A check of the read-ahead is planned, or the last check found that it cannot grow. */
  private isGrowthChecked = false;

  constructor(
    private readonly source: Source,
    private readonly flow: Flow,
    private readonly options: DispatcherOptions,
    private readonly clock: Clock,
  ) {
    this.prefetch = options.prefetch;
    this.tally = new Tally(options.limitedByKey);
    this.unique = new Uniqueness(options.doneKeys);
    this.readAhead = new ReadAhead(options.ceiling);
    this.scheduler = new Scheduler(options, clock, () => this.release());
    this.retries = new Retries(source, options, clock, {
      due: (job) => this.putBack(job),
      stored: (job, parked) => {
        this.remove(job, 'stored', clock.now());
        if (parked) flow.parked(job, parked);
      },
    });
  }

  get load(): { prefetch: number; inFlight: number; waiting: number; oldest: Job | undefined; isFull: boolean } {
    const { prefetch, working, scheduler, order, held } = this;
    const isFull = !working.size && scheduler.isStarved && held.count >= this.window && this.expected > 0;
    return { prefetch, inFlight: working.size, waiting: scheduler.size + order.size, oldest: working.first, isFull };
  }

  /** While it is closed, no job is released. */
  setOpen(isOpen: boolean): void {
    this.isOpen = isOpen;
    this.release();
  }

  /** `isControlled` says that a controller answers refusals, so that they need no pause. */
  setLimits({ prefetch, rate, isControlled }: { prefetch?: number; rate?: number; isControlled?: boolean }): void {
    this.isControlled = isControlled ?? this.isControlled;
    this.prefetch = prefetch ?? this.prefetch;
    if (rate !== undefined) this.scheduler.setRate(rate, this.clock.now());
    this.applyWindow();
    // The release is delayed for a moment, so that a new rate and a new prefetch take effect together.
    queueMicrotask(() => this.release());
  }

  expect(ready: number): void {
    this.expected = ready;
  }

  receive(delivery: Delivery): void {
    const job = new Job(delivery);
    this.expected--;
    this.count(job, 1);
    if (!this.flow.readKeys) return this.admit(job);

    this.arrived.push(job);
    const admitWith = (keys: Keys): void => {
      if (job.state !== 'arrived') return;
      job.keys = keys;
      job.leaveList();
      this.admit(job);
    };
    this.keyReads.run(() => {
      const keys = this.flow.readKeys!(delivery);
      return keys instanceof Promise ? keys.then(admitWith) : admitWith(keys);
    });
  }

  /** Releases all that may go now. */
  release(now = this.clock.now()): void {
    const { scheduler, working } = this;
    // A job can be finished while it is being released.
    if (this.isReleasing) return;
    this.isReleasing = true;
    for (let job; this.hasRoom && (job = scheduler.next(now));) {
      job.state = 'working';
      working.push(job);
      job.releasedAt = now;
      job.concurrency = working.size;
      this.tally.released();
      this.flow.start(job, this.finish);
    }
    this.isReleasing = false;

    // If the source has messages and is only slow to send them, the pacer makes up for that time.
    if (!this.hasRoom || this.expected <= 0 || scheduler.size) scheduler.hold(now);
    if (this.held.count >= this.window && this.hasRoom && scheduler.isStarved) this.growSoon();
  }

  /** Called twice a second. Time during a pause uses no attempt. */
  tick(now: number, isPaused: boolean): void {
    const deadline = now - 1000 * this.options.ackTimeout;
    const overdue = this.working.first && this.working.first.releasedAt <= deadline && !isPaused;
    for (const job of overdue ? this.working.toArray() : []) {
      if (job.state === 'working' && job.aliveAt <= deadline) this.flow.timedOut(job);
    }
    this.scheduler.forgetUnusedLanes(now);
    this.readAhead.tick();
    this.grow();
    this.isGrowthChecked = false;
    this.release(now);
  }

  /** Takes back from the flow what it has held since before this time, to send it again in the same order. */
  redeliver(releasedBefore: number): void {
    for (const job of this.working.toArray().reverse()) {
      if (job.releasedAt > releasedBefore) continue;
      job.work?.close(true);
      this.finish(job, REDELIVER);
    }
  }

  /** The source has taken back all that is unsettled. At the `end`, the engine keeps nothing at all. */
  clear(end = false): void {
    const { working, arrived, scheduler, order, retries } = this;
    const jobs = [working.toArray(), arrived.toArray(), scheduler.clear(), order.clear(), retries.clear(end)].flat();
    this.unique.clear();
    this.held.count = this.held.bytes = 0;
    for (const job of jobs) {
      job.leaveList();
      if (job.state === 'working') job.work?.close(true);
      if (job.unsettled || end) job.state = 'returned';
      else scheduler.add(job, 'last');
    }
  }

  private readonly finish = (job: Job, decision: Decision): void => {
    const { action } = decision;
    const failsAfterAck = job.state === 'done' && (action === 'requeue' || action === 'park');
    if (job.state !== 'working' && !failsAfterAck) return;
    job.leaveList();
    job.work = undefined;
    if (action === 'redeliver') return this.putBack(job);

    const now = this.clock.now();
    this.tally.record(job, decision, now);
    this.scheduler.record(job, decision, this.isControlled, now);
    if (action === 'requeue' || action === 'park') {
      this.retries.fail(job, decision, this.scheduler.delaysRetryOf(job));
      if (!job.unsettled || !this.retries.isDelayed(job)) this.unique.leave(job, false);
      return this.release(now);
    }
    this.unique.leave(job, action === 'ack');
    if (job.unsettled) this.source[action](job.delivery);
    this.remove(job, 'done', now);
  };

  private get hasRoom(): boolean {
    return this.isOpen && this.working.size < this.prefetch;
  }

  private admit(job: Job): void {
    const { retries, scheduler, held } = this;
    const { delivery, attempts } = job;
    const now = this.clock.now();
    if (!this.unique.enter(job)) {
      this.tally.skipped();
      this.source.ack(delivery);
      return this.remove(job, 'done', now);
    }

    const isReadAheadFull = held.count > this.prefetch + this.options.ceiling || held.bytes > MAX_READ_AHEAD_BYTES / 4;
    const seconds = isReadAheadFull && !retries.waitsInPlace(job) ? scheduler.postponeFor(job, now) : undefined;
    if (seconds) {
      this.unique.leave(job, false);
      retries.retryAtSource(job, seconds, { attempts, reason: `waits for the quota of ${job.keys.limit}` });
    } else if (this.order.enter(job)) {
      if (!delivery.waitSeconds) scheduler.add(job, 'last');
      else retries.hold(job, delivery.waitSeconds, { attempts, reason: 'failed before a reconnect' });
    }
    this.release(now);
  }

  private putBack(job: Job): void {
    job.redelivered = true;
    this.scheduler.add(job, 'first');
    this.release();
  }

  private remove(job: Job, state: 'done' | 'stored', now: number): void {
    if (job.unsettled) this.count(job, -1);
    job.state = state;
    job.unsettled = false;
    const next = this.order.leave(job);
    if (next) this.scheduler.add(next, 'last');
    this.release(now);
  }

  private count({ delivery }: Job, change: 1 | -1): void {
    this.held.count += change;
    this.held.bytes += change * delivery.message.content.length;
  }

  private growSoon(): void {
    if (this.isGrowthChecked) return;
    this.isGrowthChecked = true;
    queueMicrotask(() => (this.isGrowthChecked = !this.grow()));
  }

  /** Returns whether the window has room now. */
  private grow(): boolean {
    const { scheduler, order, retries, working, held } = this;
    const blocked = order.size + retries.size + scheduler.heldByKey;
    // With every slot in use, nothing is gained by looking for more work.
    if (this.hasRoom || blocked <= this.readAhead.count) {
      const stuck = blocked - retries.storingCount - order.countBehind(working);
      const meanBytes = held.bytes / Math.max(1, held.count);
      this.readAhead.grow({ blocked, stuck, probes: scheduler.probesAfterErrors, meanBytes });
    }
    this.applyWindow();
    return held.count < this.window || !blocked;
  }

  private applyWindow(): void {
    const window = Math.min(MAX_WINDOW, this.prefetch && this.prefetch + this.readAhead.count);
    if (window !== this.window) this.source.setWindow((this.window = window));
  }
}
