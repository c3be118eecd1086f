/** Decides for one topic which of the six kinds of alarm are active. */
import * as v from 'valibot';
import { crossingOf } from '../forecast/crossing';
import type { AlarmKind, ForecastInfo, Sample } from '../messages/alarm';
import { continuing, HOUR_MS } from '../messages/time';
import { finite } from '../schemas';
import { hasLasted, incidentOver, type Span } from './spans';
import { AT_ONCE, Conditions, pendingSchema, type Change, type AlarmDetails } from './conditions';
import { detectorStateSchema } from './detector';
import type { Devices } from './devices';
import type { Limits } from './limits';
import { Noise, noiseSchema } from './noise';
import { StuckDetector, repeatsSchema } from './stuck-detector';
import { Spacing, spacingSchema } from './spacing';
import { UnusualAlarm } from './unusual';

/** A value that stays inside its limit for this long clears the alarm, even within a learned deadband. */
const SETTLED: Span = { samples: 60, ms: HOUR_MS };

const SIDES = [
  { kind: 'high', sign: 1, side: 'above' },
  { kind: 'low', sign: -1, side: 'below' },
] as const;

export const topicStateSchema = v.object({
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
export type TopicState = v.InferOutput<typeof topicStateSchema>;

export interface TopicContext {
  limits: Limits;
  devices: Devices;
  /** The alarms that are active already. */
  active: (AlarmDetails & { kind: AlarmKind })[];
  report(this: void, change: Change): void;
}

/**
 * Samples are checked by their own timestamps. Silence is checked by `now`, a monotonic clock, so old timestamps are not
 * silence.
 */
export class TopicMonitor {
  private readonly limits: Limits;
  private readonly devices: Devices;
  private readonly conditions: Conditions;
  private readonly spacing: Spacing;
  private readonly noise: Noise;
  private readonly repeats: StuckDetector;
  private readonly unusual: UnusualAlarm;
  private time: number;
  private value: number;
  private parent: string | undefined;
  private ageMs: number;
  private hasSample = false;
  /** How long the value has been inside its limits. */
  private readonly inside: Span = { samples: 0, ms: 0 };

  /** `from` is the saved state, or else the first sample, which is still to be observed. */
  constructor(
    { limits, devices, active, report }: TopicContext,
    from: Sample & Partial<TopicState>,
    private lastSampleAt: number,
  ) {
    this.limits = limits;
    this.devices = devices;
    this.parent = from.device;
    [this.time, this.value, this.ageMs] = [from.time, from.value, from.ageMs ?? 0];
    this.conditions = new Conditions(active, from.pending ?? [], report);
    this.spacing = new Spacing(from.spacing);
    this.noise = new Noise(from.value, from.noise);
    this.repeats = new StuckDetector(from.repeats);
    this.unusual = new UnusualAlarm(this.conditions, limits, from.detector);
  }

  /** The device whose field this topic is. */
  get device(): string | undefined {
    return this.parent;
  }

  observe(stamped: Sample, now: number): void {
    const sample = { ...stamped, time: continuing(this.time, stamped.time) };
    const { time, value, device } = sample;
    this.parent = device;
    if (device !== undefined) this.devices.recordField(device, { time, value }, now);
    const [elapsedMs, previous] = [Math.max(0, time - this.time), this.value];
    if (this.conditions.isActive('silent')) this.conditions.change('silent', { time, value }, AT_ONCE);
    // The gap during a restart says nothing about the sensor.
    if (this.hasSample) {
      this.ageMs += elapsedMs;
      this.conditions.advance(elapsedMs);
      this.spacing.add(elapsedMs, now - this.lastSampleAt);
      this.noise.add(value, previous, elapsedMs, this.ageMs);
    }
    this.repeats.add(time, value, previous, this.hasSample ? elapsedMs : 0);
    [this.time, this.value, this.lastSampleAt, this.hasSample] = [time, value, now, true];

    const { high = Infinity, low = -Infinity } = this.limits;
    const isOutside = value > high || value < low;
    this.inside.samples = isOutside ? 0 : this.inside.samples + 1;
    this.inside.ms = isOutside ? 0 : this.inside.ms + elapsedMs;
    for (const { kind, sign } of SIDES) this.checkLimit(kind, sign);
    this.checkForecast(sample.forecast, isOutside);
    this.checkStuck();
    const isReported = this.hasLimitAlarm() || this.conditions.isActive('stuck');
    this.unusual.check(sample, { elapsedMs, ageMs: this.ageMs, isOutside, isReported });
  }

  /** Call this regularly, also while no sample arrives. */
  wait(now: number): void {
    for (const { kind } of SIDES) this.conditions.settle(kind, this.quietMs(now));
    if (this.limits.silent && !this.conditions.isActive('silent')) this.checkSilence(now);
  }

  quietMs(now: number): number {
    return now - this.lastSampleAt;
  }

  state(): TopicState {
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
    const details = { time: this.time + lastedMs, value, lastedMs };
    if (device === undefined || !devices.raiseForDevice(device, details, this.lastSampleAt, now))
      this.conditions.change('silent', details, AT_ONCE);
  }

  private checkLimit(kind: 'high' | 'low', sign: number): void {
    const { conditions, time, value } = this;
    const limit = this.limits[kind];
    if (limit === undefined) {
      return conditions.isActive(kind) ? conditions.change(kind, { time, value }, AT_ONCE) : conditions.keep(kind);
    }
    const showsChange = (): boolean =>
      conditions.isActive(kind) ? this.isBackInside(limit, sign) : sign * (value - limit) > 0;
    if (!showsChange()) {
      conditions.settle(kind);
      conditions.keep(kind);
    }
    if (showsChange()) conditions.change(kind, { time, value, limit }, this.delay());
  }

  private isBackInside(limit: number, sign: number): boolean {
    const distance = sign * (limit - this.value);
    if (distance < 0) return false;
    return (
      distance >= this.deadband(limit, sign) || (hasLasted(this.inside, SETTLED) && this.limits.deadband === undefined)
    );
  }

  private checkForecast(forecast: ForecastInfo | undefined, isOutside: boolean): void {
    const { conditions, time, value } = this;
    const isActive = conditions.isActive('predicted');
    if (this.hasLimitAlarm()) {
      const limit = this.limits[conditions.isActive('high') ? 'high' : 'low'];
      return isActive ? conditions.change('predicted', { time, value, limit }, AT_ONCE) : conditions.keep('predicted');
    }
    const crossing = this.limits.predicted && forecast && !isOutside ? this.crossingIn(forecast) : undefined;
    if (crossing && !isActive) conditions.change('predicted', { time, value, ...crossing }, this.delay());
    else if (crossing || !isActive || isOutside || this.isNearLimit(forecast)) conditions.keep('predicted');
    else conditions.change('predicted', { time, value, limit: this.passedLimit() }, incidentOver(this.ageMs));
  }

  /** The limit that the predicted alarm named, if the value has come to it. */
  private passedLimit(): number | undefined {
    const { limit, value = 0 } = this.conditions.raisedWith('predicted') ?? {};
    return limit !== undefined && (this.value - limit) * (value - limit) <= 0 ? limit : undefined;
  }

  private crossingIn({ path, limit, reaches }: ForecastInfo): Pick<AlarmDetails, 'limit' | 'reaches'> | undefined {
    for (const { kind, side } of SIDES) {
      const own = this.limits[kind];
      const time = path && own !== undefined ? crossingOf(path, own, side) : null;
      if (time !== null && Number.isFinite(time)) return { limit: own, reaches: time };
    }
    return reaches === undefined ? undefined : { limit, reaches };
  }

  /** The forecast ends within the deadband of a limit, so the next forecast may well cross it again. */
  private isNearLimit(forecast: ForecastInfo | undefined): boolean {
    const end = forecast?.path?.value;
    if (end === undefined || !this.limits.predicted) return false;
    return [this.limits.high, this.limits.low, forecast?.limit].some(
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
