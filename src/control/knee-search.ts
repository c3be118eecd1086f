import { clamp } from '../values';
import type { Throughput, PrefetchRange } from './window';

type Direction = 'up' | 'down';

const STEP = Math.SQRT2;
/** A step up must gain this share of the rate, and a step down may lose this share. */
const WORTH = { up: 0.02, down: 0.015 };
/** Probes of one direction that are averaged. */
const KEPT = 8;
/** Probes up between probes down: while the answer is in doubt, and once a step down is known to lose. */
const PAUSE = { unsure: 1, sure: 16 };

/**
 * Finds the smallest prefetch that gives full throughput, and follows it. It alternates a sample at its home with one a
 * step of √2 away, and moves when the mean effect of that step stands out from the noise. Probing up costs no
 * throughput and is frequent; probing down does, and is rare unless the rate at home changes.
 */
export class KneeSearch {
  private home: { prefetch: number; rate: number } | undefined;
  private probe: Direction | undefined;
  /** The mean logarithm of probe rate over home rate. */
  private effects = freshEffects();
  /** The mean absolute logarithm of one home rate over the one before. */
  private noise = { size: 0.02, count: 1 };
  private sinceDown = 0;
  /** Clear moves in a row. From the second on, it strides by a factor of 2. */
  private streak = 0;

  constructor(private readonly limits: PrefetchRange) {}

  /** Drops a probe whose sample tells nothing, and returns the prefetch to wait at. */
  retreat(prefetch: number): number {
    this.probe = undefined;
    return Math.min(prefetch, this.home?.prefetch ?? prefetch);
  }

  next({ rate, prefetch }: Throughput): number {
    const { home, probe } = this;
    if (!home || !probe || prefetch === home.prefetch) return this.atHome(prefetch, rate);
    const change = Math.log(rate / home.rate);
    const effect = this.effects[probe];
    // An effect far from the earlier ones means that the service has changed.
    if (this.exceedsNoise(change - effect.mean)) effect.count = 0;
    effect.count = Math.min(effect.count + 1, KEPT);
    effect.mean += (change - effect.mean) / effect.count;
    const doubt = this.doubt(effect.count);
    const moves =
      probe === 'up' ? effect.mean > WORTH.up + doubt : effect.mean > -WORTH.down + (effect.count < 4 ? doubt / 2 : 0);
    if (!moves) {
      // That a long stride failed says nothing of a short one.
      if (this.streak > 1) this.effects = freshEffects();
      this.streak = 0;
      this.probe = undefined;
      return home.prefetch;
    }
    this.home = { prefetch, rate };
    this.effects = freshEffects();
    const clear = probe === 'down' || change > 0.8 * Math.log(prefetch / home.prefetch);
    this.streak = clear ? this.streak + 1 : 0;
    return this.step(probe, this.streak > 1 ? 2 : STEP);
  }

  private atHome(prefetch: number, rate: number): number {
    const { home, noise } = this;
    const change = home?.prefetch === prefetch ? Math.abs(Math.log(rate / home.rate)) : undefined;
    if (change === undefined || this.exceedsNoise(change)) this.effects = freshEffects();
    if (change !== undefined) {
      const size = Math.min(change, Math.max(0.1, 3 * noise.size));
      noise.size += (size - noise.size) / (noise.count = Math.min(noise.count + 1, 16));
    }
    this.home = { prefetch, rate };
    this.streak = 0;
    const { mean, count } = this.effects.down;
    const loses = count > 0 && mean < -WORTH.down - 2 * this.doubt(count);
    const due = this.sinceDown >= (loses ? PAUSE.sure : PAUSE.unsure);
    return this.step(due && prefetch > this.limits.min ? 'down' : 'up', STEP);
  }

  private step(direction: Direction, factor: number): number {
    const { prefetch } = this.home!;
    this.probe = direction;
    this.sinceDown = direction === 'up' ? this.sinceDown + 1 : 0;
    const wanted =
      direction === 'up'
        ? Math.max(prefetch + 1, Math.floor(prefetch * factor))
        : Math.min(prefetch - 1, Math.ceil(prefetch / factor));
    return clamp(wanted, this.limits.min, this.limits.max);
  }

  private doubt(count: number): number {
    return (1.25 * this.noise.size) / Math.sqrt(count);
  }

  private exceedsNoise(change: number): boolean {
    return Math.abs(change) > Math.max(0.1, 4 * this.noise.size);
  }
}

function freshEffects(): Record<Direction, { mean: number; count: number }> {
  return { up: { mean: 0, count: 0 }, down: { mean: 0, count: 0 } };
}
