import { clamp } from '../values';
import type { Throughput, PrefetchRange } from './window';

type Direction = 'up' | 'down';

const STEP = Math.SQRT2;
/** A step up must raise the rate by the share `up`. A step down may lower the rate by the share `down`. */
const RATE_CHANGE = { up: 0.02, down: 0.015 };
/** How many probes in the same direction are averaged. */
const PROBES_AVERAGED = 8;
/** How many probes go up between two probes down. There are more once a step down is known to lower the rate. */
const PAUSE = { unsure: 1, sure: 16 };

/**
 * Finds the smallest prefetch that gives full throughput, and follows it. It alternates between a sample at the base
 * prefetch and a probe that is higher or lower by a factor of √2. It moves the base when the mean effect of a probe is
 * larger than the noise. A probe up costs no throughput, so it is frequent. A probe down is rare unless the rate changes.
 */
export class KneeSearch {
  private base: { prefetch: number; rate: number } | undefined;
  private probe: Direction | undefined;
  /** The mean logarithm of the probe's rate divided by the base rate. */
  private effects = freshEffects();
  /** The mean absolute logarithm of the ratio of two successive base rates. */
  private noise = { size: 0.02, count: 1 };
  private sinceDown = 0;
  /** The number of clear moves in a row. After the second, the step is a factor of 2. */
  private streak = 0;

  constructor(private readonly limits: PrefetchRange) {}

  /** Cancels a probe whose sample cannot be used, and returns the prefetch to wait at. */
  retreat(prefetch: number): number {
    this.probe = undefined;
    return Math.min(prefetch, this.base?.prefetch ?? prefetch);
  }

  next({ rate, prefetch }: Throughput): number {
    const { base, probe } = this;
    if (!base || !probe || prefetch === base.prefetch) return this.atBase(prefetch, rate);
    const change = Math.log(rate / base.rate);
    const effect = this.effects[probe];
    // An effect far from the earlier ones means that the service has changed.
    if (this.exceedsNoise(change - effect.mean)) effect.count = 0;
    effect.count = Math.min(effect.count + 1, PROBES_AVERAGED);
    effect.mean += (change - effect.mean) / effect.count;
    const uncertainty = this.uncertainty(effect.count);
    const moves =
      probe === 'up'
        ? effect.mean > RATE_CHANGE.up + uncertainty
        : effect.mean > -RATE_CHANGE.down + (effect.count < 4 ? uncertainty / 2 : 0);
    if (!moves) {
      // A large step has failed, but a small step may still help.
      if (this.streak > 1) this.effects = freshEffects();
      this.streak = 0;
      this.probe = undefined;
      return base.prefetch;
    }
    this.base = { prefetch, rate };
    this.effects = freshEffects();
    const clear = probe === 'down' || change > 0.8 * Math.log(prefetch / base.prefetch);
    this.streak = clear ? this.streak + 1 : 0;
    return this.step(probe, this.streak > 1 ? 2 : STEP);
  }

  private atBase(prefetch: number, rate: number): number {
    const { base, noise } = this;
    const change = base?.prefetch === prefetch ? Math.abs(Math.log(rate / base.rate)) : undefined;
    if (change === undefined || this.exceedsNoise(change)) this.effects = freshEffects();
    if (change !== undefined) {
      const size = Math.min(change, Math.max(0.1, 3 * noise.size));
      noise.size += (size - noise.size) / (noise.count = Math.min(noise.count + 1, 16));
    }
    this.base = { prefetch, rate };
    this.streak = 0;
    const { mean, count } = this.effects.down;
    const loses = count > 0 && mean < -RATE_CHANGE.down - 2 * this.uncertainty(count);
    const due = this.sinceDown >= (loses ? PAUSE.sure : PAUSE.unsure);
    return this.step(due && prefetch > this.limits.min ? 'down' : 'up', STEP);
  }

  private step(direction: Direction, factor: number): number {
    const { prefetch } = this.base!;
    this.probe = direction;
    this.sinceDown = direction === 'up' ? this.sinceDown + 1 : 0;
    const wanted =
      direction === 'up'
        ? Math.max(prefetch + 1, Math.floor(prefetch * factor))
        : Math.min(prefetch - 1, Math.ceil(prefetch / factor));
    return clamp(wanted, this.limits.min, this.limits.max);
  }

  private uncertainty(count: number): number {
    return (1.25 * this.noise.size) / Math.sqrt(count);
  }

  private exceedsNoise(change: number): boolean {
    return Math.abs(change) > Math.max(0.1, 4 * this.noise.size);
  }
}

function freshEffects(): Record<Direction, { mean: number; count: number }> {
  return { up: { mean: 0, count: 0 }, down: { mean: 0, count: 0 } };
}
