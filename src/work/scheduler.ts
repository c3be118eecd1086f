import type { CancelTimer, Clock } from './clock';
import type { Decision } from './decision';
import type { Job } from './job';
import { Lane } from './lane';
import { LinkedList } from './linked-list';
import { Pacer } from './pacer';
import { QuotaEstimate } from './quota';

export interface SchedulerOptions {
  /** Releases a second. It holds for each value of Limit by, or else for all jobs. */
  rateLimit: number | null;
  limitedByKey: boolean;
}

/** What keeps jobs from the flow. With Limit by, it describes the lane that waits longest. */
export interface Obstacles {
  /** The last failure of a service that gets only probes. */
  outage: string | undefined;
  /** Seconds left of a pause after a refusal. */
  refusedFor: number;
  /** The values of Limit by that have an outage or a pause. */
  heldKeys: string[];
}

/** Under a very low rate, the wait for a turn would overflow a timer. */
const MAX_TIMER_MS = 60_000;

/** Holds the `ready` jobs, and says which may go next. The lanes take turns, under one rate that a controller can set. */
export class Scheduler {
  private readonly pacer: Pacer;
  private readonly commonLane: Lane;
  private readonly lanesByKey = new Map<string, Lane>();
  /** The lanes that have jobs and do not sleep. */
  private readonly active = new LinkedList<Lane>();
  private cancelTurn: CancelTimer | undefined;
  private count = 0;

  constructor(
    private readonly options: SchedulerOptions,
    private readonly clock: Clock,
    /** A wait is over, so `next` may have a job. */
    private readonly wake: () => void,
  ) {
    const limit = options.rateLimit ?? Infinity;
    this.pacer = new Pacer(options.limitedByKey ? Infinity : limit);
    this.commonLane = new Lane(options.limitedByKey ? limit : Infinity, clock.now());
  }

  get size(): number {
    return this.count;
  }

  get rate(): number {
    return this.pacer.currentRate;
  }

  /** The jobs that wait for their own key's limits, past which other keys could go. */
  get heldByKey(): number {
    if (!this.options.limitedByKey) return 0;
    return this.active.toArray().reduce((held, lane) => held - lane.jobs.size, this.count);
  }

  /** Whether another delivery could go at once. */
  get isStarved(): boolean {
    return this.options.limitedByKey ? this.active.size === 0 : this.count === 0;
  }

  /** The probes so far, the next one included, if errors have opened the breaker that all jobs share. */
  get probesAfterErrors(): number {
    const { breaker } = this.commonLane;
    return breaker.probesUseAttempts ? breaker.probes + 1 : 0;
  }

  add(job: Job, place: 'first' | 'last'): void {
    const lane = this.laneOf(job);
    job.state = 'ready';
    if (place === 'first') lane.jobs.unshift(job);
    else lane.jobs.push(job);
    this.count++;
    if (!lane.list && !lane.cancelSleep) this.active.push(lane);
  }

  /** Takes the job that may go now. If there is none only because of a limit, `wake` is called later. */
  next(now: number): Job | undefined {
    const { active, pacer } = this;
    if (this.cancelTurn) return undefined;
    for (let lane = active.first; lane; lane = active.first) {
      const job = lane.nextJob();
      const laneWait = lane.wait(job, now);
      if (laneWait > 0) {
        this.sleep(lane, laneWait);
        continue;
      }
      const wait = pacer.wait(now);
      if (wait > 0) return void (this.cancelTurn = this.wakeAfter(wait, () => (this.cancelTurn = undefined)));

      pacer.released(now);
      lane.take(job, now);
      this.count--;
      if (lane.jobs.size) active.push(lane);
      else active.remove(lane);
      return job;
    }
    return undefined;
  }

  /** Tells the job's lane how its work ended. With Limit by, each lane answers its own refusals. */
  record(job: Job, decision: Decision, isControlled: boolean, now: number): void {
    const lane = this.laneOf(job);
    const wasDown = lane.breaker.outage;
    lane.record(job, decision, this.options.limitedByKey || !isControlled, now);
    if (wasDown && !lane.breaker.outage && lane.cancelSleep) this.awaken(lane);
  }

  /** Whether an open breaker makes the job wait for its retry delay, when it is ready again. */
  delaysRetryOf(job: Job): boolean {
    return this.laneOf(job).breaker.probesUseAttempts;
  }

  /** Each open breaker lets its next probe through without a gap. */
  probeNow(): void {
    for (const lane of this.lanes) {
      lane.breaker.skipGap();
      if (lane.cancelSleep) this.awaken(lane);
    }
  }

  /** For how many seconds to postpone a new job, if its key has more waiting than it can use soon. */
  postponeFor(job: Job, now: number): number | undefined {
    return this.options.limitedByKey ? this.laneOf(job).postponeFor(now) : undefined;
  }

  setRate(rate: number, now: number): void {
    this.pacer.setRate(rate, now);
    this.reconsiderTurn();
  }

  /** The next call of `next` asks the pacer again, although its timer has not fired yet. */
  reconsiderTurn(): void {
    this.cancelTurn?.();
    this.cancelTurn = undefined;
  }

  /** Something other than the rate holds jobs back now. The pacer does not make up for this time. */
  hold(now: number): void {
    if (!this.cancelTurn) this.pacer.hold(now);
  }

  dropOverdue(now: number): void {
    this.pacer.dropOverdue(now);
  }

  forgetUnusedLanes(now: number): void {
    for (const [key, lane] of this.lanesByKey) if (lane.isUnused(now)) this.lanesByKey.delete(key);
  }

  obstacles(now: number): Obstacles {
    const found: Obstacles = { outage: undefined, refusedFor: 0, heldKeys: [] };
    const note = (lane: Lane, key?: string): void => {
      const [outage, pause] = [lane.breaker.outage?.reason, lane.pauseLeft(now) / 1000];
      found.outage ??= outage;
      found.refusedFor = Math.max(found.refusedFor, pause);
      if (key !== undefined && (outage || pause)) found.heldKeys.push(key);
    };
    note(this.commonLane);
    this.lanesByKey.forEach(note);
    return found;
  }

  /** Takes all jobs out. The lanes keep their pauses and breakers. */
  clear(): Job[] {
    this.reconsiderTurn();
    this.count = 0;
    return this.lanes.flatMap((lane) => {
      if (lane.cancelSleep) this.awaken(lane);
      lane.leaveList();
      const jobs = lane.jobs.toArray();
      for (const job of jobs) job.leaveList();
      return jobs;
    });
  }

  private get lanes(): Lane[] {
    return [this.commonLane, ...this.lanesByKey.values()];
  }

  private laneOf({ keys: { limit } }: Job): Lane {
    if (limit === undefined) return this.commonLane;
    let lane = this.lanesByKey.get(limit);
    if (!lane) {
      lane = new Lane(this.options.rateLimit ?? Infinity, this.clock.now(), new QuotaEstimate());
      this.lanesByKey.set(limit, lane);
    }
    return lane;
  }

  private sleep(lane: Lane, milliseconds: number): void {
    this.active.remove(lane);
    lane.cancelSleep = this.wakeAfter(milliseconds, () => this.awaken(lane));
  }

  private awaken(lane: Lane): void {
    lane.cancelSleep?.();
    lane.cancelSleep = undefined;
    this.active.push(lane);
  }

  private wakeAfter(milliseconds: number, prepare: () => void): CancelTimer {
    return this.clock.after(Math.min(Math.ceil(milliseconds), MAX_TIMER_MS), () => {
      prepare();
      this.wake();
    });
  }
}
