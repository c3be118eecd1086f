/** Watches one topic: from its samples, and from the time without any, to the conditions of the six kinds of alarm. */
import * as v from 'valibot';
import { crossingOf } from '../forecast/crossing';
import type { AlarmKind, Outlook, Sample } from '../messages/alarm';
import { continuing, HOUR_MS } from '../messages/time';
import { finite } from '../schemas';
import { hasLasted, incidentOver, type Span } from './spans';
import { AT_ONCE, Conditions, pendingSchema, type Change, type Facts } from './conditions';
import { detectorStateSchema } from './detector';
import type { Devices } from './devices';
import type { Limits } from './limits';
import { Noise, noiseSchema } from './noise';
import { Repeats, repeatsSchema } from './repeats';
import { Spacing, spacingSchema } from './spacing';
import { Unusual } from './unusual';

/** A value that stays inside its limit for this long clears the alarm, even within a learned deadband. */
const SETTLED: Span = { samples: 60, ms: HOUR_MS };

const SIDES = [
  { kind: 'high', sign: 1, side: 'above' },
  { kind: 'low', sign: -1, side: 'below' },
] as const;

export const watchSchema = v.object({
  time: finite,
  value: finite,
  device: v.optional(v.string()),
  ageMs: finite,
  spacing: spacingSchema,
  noise: noiseSchema,
  repeats: repeatsSchema,
  pending: v.array(pendingSchema),
  detector: v.optional(detectorStateSchema),
});
export type WatchState = v.InferOutput<typeof watchSchema>;

export interface WatchContext {
  limits: Limits;
  devices: Devices;
  /** The alarms that are active already. */
  active: (Facts & { kind: AlarmKind })[];
  report(this: void, change: Change): void;
}

/** Samples are judged by their own times. Silence is judged by `now`, a monotonic clock, so old samples are not silence. */
export class Watch {
  private readonly limits: Limits;
  private readonly devices: Devices;
  private readonly conditions: Conditions;
  private readonly spacing: Spacing;
  private readonly noise: Noise;
  private readonly repeats: Repeats;
  private readonly unusual: Unusual;
  private time: number;
  private value: number;
  private parent: string | undefined;
  private ageMs: number;
  private hasHeard = false;
  /** How long the value has been inside its limits. */
  private readonly inside: Span = { samples: 0, ms: 0 };

  /** `from` is the saved state, or else the first sample, which is still to be observed. */
  constructor(
    { limits, devices, active, report }: WatchContext,
    from: Sample & Partial<WatchState>,
    private heardAt: number,
  ) {
    this.limits = limits;
    this.devices = devices;
    this.parent = from.device;
    [this.time, this.value, this.ageMs] = [from.time, from.value, from.ageMs ?? 0];
    this.conditions = new Conditions(active, from.pending ?? [], report);
    this.spacing = new Spacing(from.spacing);
    this.noise = new Noise(from.value, from.noise);
    this.repeats = new Repeats(from.repeats);
    this.unusual = new Unusual(this.conditions, limits, from.detector);
  }

  /** The device whose field this topic is. */
  get device(): string | undefined {
    return this.parent;
  }

  observe(stamped: Sample, now: number): void {
    const sample = { ...stamped, time: continuing(this.time, stamped.time) };
    const { time, value, device } = sample;
    this.parent = device;
    if (device !== undefined) this.devices.hear(device, { time, value }, now);
    const [elapsedMs, previous] = [Math.max(0, time - this.time), this.value];
    if (this.conditions.isActive('silent')) this.conditions.change('silent', { time, value }, AT_ONCE);
    // The gap over a restart is Node-RED's, and says nothing about the sensor.
    if (this.hasHeard) {
      this.ageMs += elapsedMs;
      this.conditions.advance(elapsedMs);
      this.spacing.add(elapsedMs, now - this.heardAt);
      this.noise.add(value, previous, elapsedMs, this.ageMs);
    }
    this.repeats.add(time, value, previous, this.hasHeard ? elapsedMs : 0);
    [this.time, this.value, this.heardAt, this.hasHeard] = [time, value, now, true];

    const { high = Infinity, low = -Infinity } = this.limits;
    const isOutside = value > high || value < low;
    this.inside.samples = isOutside ? 0 : this.inside.samples + 1;
    this.inside.ms = isOutside ? 0 : this.inside.ms + elapsedMs;
    for (const { kind, sign } of SIDES) this.checkLimit(kind, sign);
    this.checkForecast(sample.outlook, isOutside);
    this.checkStuck();
    const isReported = this.hasLimitAlarm() || this.conditions.isActive('stuck');
    this.unusual.check(sample, { elapsedMs, ageMs: this.ageMs, isOutside, isReported });
  }

  /** Lets time pass without a sample. */
  wait(now: number): void {
    for (const { kind } of SIDES) this.conditions.settle(kind, this.quietMs(now));
    if (this.limits.silent && !this.conditions.isActive('silent')) this.checkSilence(now);
  }

  quietMs(now: number): number {
    return now - this.heardAt;
  }

  state(): WatchState {
    const { time, value, ageMs } = this;
    return {
      time,
      value,
      device: this.parent,
      ageMs,
      spacing: this.spacing.state(),
      noise: this.noise.state(),
      repeats: this.repeats.state(),
      pending: this.conditions.state(),
      detector: this.unusual.state(),
    };
  }

  private checkSilence(now: number): void {
    const { device, devices, value } = this;
    const { silentAfter } = this.limits;
    const quietMs = device === undefined ? this.quietMs(now) : devices.quietMsOf(device, this.quietMs(now), now);
    if (quietMs < (silentAfter === undefined ? this.spacing.silentAfterMs(this.ageMs) : 1000 * silentAfter)) return;
    const lastedMs = Math.round(quietMs);
    const facts = { time: this.time + lastedMs, value, lastedMs };
    if (device === undefined || !devices.takeOver(device, facts, this.heardAt, now))
      this.conditions.change('silent', facts, AT_ONCE);
  }

  private checkLimit(kind: 'high' | 'low', sign: number): void {
    const { conditions, time, value } = this;
    const limit = this.limits[kind];
    if (limit === undefined) {
      return conditions.isActive(kind) ? conditions.change(kind, { time, value }, AT_ONCE) : conditions.keep(kind);
    }
    const speaksForChange = (): boolean =>
      conditions.isActive(kind) ? this.isBackInside(limit, sign) : sign * (value - limit) > 0;
    if (!speaksForChange()) {
      conditions.settle(kind);
      conditions.keep(kind);
    }
    if (speaksForChange()) conditions.change(kind, { time, value, limit }, this.delay());
  }

  private isBackInside(limit: number, sign: number): boolean {
    const distance = sign * (limit - this.value);
    if (distance < 0) return false;
    return (
      distance >= this.deadband(limit, sign) || (hasLasted(this.inside, SETTLED) && this.limits.deadband === undefined)
    );
  }

  private checkForecast(outlook: Outlook | undefined, isOutside: boolean): void {
    const { conditions, time, value } = this;
    const isActive = conditions.isActive('predicted');
    if (this.hasLimitAlarm()) {
      const limit = this.limits[conditions.isActive('high') ? 'high' : 'low'];
      return isActive ? conditions.change('predicted', { time, value, limit }, AT_ONCE) : conditions.keep('predicted');
    }
    const crossing = this.limits.predicted && outlook && !isOutside ? this.crossingIn(outlook) : undefined;
    if (crossing && !isActive) conditions.change('predicted', { time, value, ...crossing }, this.delay());
    else if (crossing || !isActive || isOutside || this.isNearLimit(outlook)) conditions.keep('predicted');
    else conditions.change('predicted', { time, value, limit: this.passedLimit() }, incidentOver(this.ageMs));
  }

  /** The limit that the predicted alarm named, if the value has come to it. */
  private passedLimit(): number | undefined {
    const { limit, value = 0 } = this.conditions.raisedWith('predicted') ?? {};
    return limit !== undefined && (this.value - limit) * (value - limit) <= 0 ? limit : undefined;
  }

  private crossingIn({ path, limit, reaches }: Outlook): Pick<Facts, 'limit' | 'reaches'> | undefined {
    for (const { kind, side } of SIDES) {
      const own = this.limits[kind];
      const time = path && own !== undefined ? crossingOf(path, own, side) : null;
      if (time !== null && Number.isFinite(time)) return { limit: own, reaches: time };
    }
    return reaches === undefined ? undefined : { limit, reaches };
  }

  /** The forecast ends within the deadband of a limit, so the next forecast may well cross it again. */
  private isNearLimit(outlook: Outlook | undefined): boolean {
    const end = outlook?.path?.value;
    if (end === undefined || !this.limits.predicted) return false;
    return [this.limits.high, this.limits.low, outlook?.limit].some(
      (limit) => limit !== undefined && Math.abs(limit - end) < this.deadband(limit, Math.sign(limit - end)),
    );
  }

  private checkStuck(): void {
    const { conditions, time, value } = this;
    if (conditions.isActive('stuck')) {
      if (value !== conditions.raisedWith('stuck')?.value || !this.limits.stuck)
        conditions.change('stuck', { time, value }, AT_ONCE);
    } else if (this.limits.stuck && this.repeats.isStuck(value, this.ageMs)) {
      conditions.change('stuck', { time, value, lastedMs: this.repeats.durationMs }, AT_ONCE);
    }
  }

  private hasLimitAlarm(): boolean {
    return this.conditions.isActive('high') || this.conditions.isActive('low');
  }

  private deadband(limit: number, sign: number): number {
    return this.limits.deadband ?? this.noise.deadband(limit, sign);
  }

  private delay(): Span {
    return { samples: 0, ms: this.limits.delay === undefined ? this.spacing.delayMs() : 1000 * this.limits.delay };
  }
}
