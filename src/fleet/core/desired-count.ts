import { clamp } from '../../values';
import type { Limits } from '../limits';
import type { Cause } from '../types';

/** The fleet's counts before a redeploy or a restart. */
export interface LastTarget {
  wanted: number;
  /** The instances that it had. */
  count: number;
  max: number;
  paused: boolean;
}

/**
 * How many instances the fleet is to have. That falls only when a decision, a command or an edit asks for fewer, or
 * someone else has already removed them.
 */
export class DesiredCount {
  /** The reason for the wanted count. */
  reason: string | undefined;
  /** Someone else has scaled it to 0, which is how a service is turned off. */
  paused = false;
  stopping = false;
  private count: number | undefined;
  /** The number of instances that the fleet has found, while that number is above Max. */
  private countAboveMax = 0;
  private adopted = false;
  private commanded = false;
  private earlyIncrement = 0;

  /** `limits` may be narrower than `max`, the setting. */
  constructor(
    private readonly limits: Limits,
    private readonly max: number,
  ) {}

  get wanted(): number {
    if (this.paused || this.stopping) return 0;
    return clamp(
      (this.count ?? 0) + this.earlyIncrement,
      this.limits.min,
      Math.max(this.limits.max, this.countAboveMax),
    );
  }

  /** The fleet may run an instance for a trial, even if the wanted count is 0. */
  get mayWake(): boolean {
    return !this.paused && !this.stopping && this.limits.max > 0;
  }

  /** A message has started it or given it a count. */
  get wasCommanded(): boolean {
    return this.commanded || this.stopping;
  }

  get aboveMax(): boolean {
    return this.wanted > this.max;
  }

  /** Takes the count from the first listing. `leaveEmpty` says when an empty fleet counts as turned off by someone else. */
  adopt(found: number, last: LastTarget | undefined, leaveEmpty: 'always' | 'if emptied' | 'never'): void {
    const wasEmptied = last ? last.paused || last.count > 0 : leaveEmpty === 'always' && this.limits.min > 0;
    this.paused = found === 0 && leaveEmpty !== 'never' && wasEmptied && !this.commanded;

    // If nothing has changed, the earlier wanted count applies. Otherwise the spare of a rollout would stay for ever.
    const inherited = last?.count === found ? last.wanted : found;
    const maxWasLowered = !!last && this.max < last.max;
    this.count = (this.count ?? inherited) + this.earlyIncrement;
    this.countAboveMax = maxWasLowered ? 0 : Math.min(found, this.count);
    this.earlyIncrement = 0;
    this.adopted = true;
    this.applyLimits();
  }

  /** Someone else has changed the count to this. */
  follow(count: number, grown: boolean): void {
    const { wanted } = this;
    this.paused = !grown && count === 0 && (wanted > 0 || this.paused);
    this.count = grown ? Math.max(wanted, count) : Math.min(wanted, count);
    this.countAboveMax = grown ? this.count : Math.min(this.countAboveMax, count);
    this.applyLimits();
  }

  /** While the fleet is above Max, an instance that disappears is not replaced. */
  lowerCountAboveMax(count: number): void {
    this.countAboveMax = Math.min(this.countAboveMax, count);
    this.applyLimits();
  }

  resize(count: number, { by, reason, increment }: Cause): void {
    if (this.stopping || (by === 'decision' && (!this.adopted || this.paused || this.aboveMax))) return;
    if (!this.adopted && increment) this.earlyIncrement += increment;
    else this.count = count;
    this.reason = reason;
    this.commanded ||= by === 'command';
    this.paused &&= count === 0;
    this.applyLimits();
  }

  start(): void {
    if (this.stopping || this.paused) this.reason = 'the fleet was started';
    this.stopping = false;
    this.paused = false;
    this.commanded = true;
    this.applyLimits();
  }

  stop(): void {
    this.stopping = true;
    this.count = 0;
    this.reason = 'the fleet was stopped';
  }

  /** If a limit has changed the count, the count stays the same when the limit ends. Only a decision changes it back. */
  applyLimits(): void {
    if (!this.adopted || this.count === undefined || this.paused || this.stopping) return;
    if (this.countAboveMax <= this.max) this.countAboveMax = 0;
    const { wanted, count } = this;
    if (wanted !== count) this.reason = wanted > count ? `the minimum is ${wanted}` : `the maximum is ${wanted}`;
    this.count = wanted;
    this.countAboveMax = wanted > this.max ? wanted : 0;
  }
}
