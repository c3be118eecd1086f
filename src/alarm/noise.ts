/** Measures how far a sensor swings up and down within an hour. The deadband is learned from this. */
import * as v from 'valibot';
import { median } from '../forecast/statistics';
import { HOUR_MS } from '../messages/time';
import { finite } from '../schemas';
import { forAge, hasLasted } from './spans';

/** An hour holds a whole cycle of a compressor or a thermostat, and little of a day's cycle. */
const BLOCK = { samples: 12, ms: HOUR_MS };
/** The swing is the median of this many blocks, so that an incident does not count as noise. */
const BLOCKS = 7;
/** A block with fewer changes of direction shows a trend, a step or one spike, and not noise. */
const MIN_TURNS = 3;
/** The deadband in swings. For white noise at a sample a minute, this is about six standard deviations. */
const DEADBAND_SWINGS = 1.5;
/**
 * The deadband is at most this share of the distance to the sensor's furthest value. So the alarm of an on/off load can
 * clear.
 */
const MAX_SHARE = 0.75;
/**
 * The deadband always covers the noise between samples. That noise is measured by second differences, which a trend or a
 * cycle hardly affects. For white noise, `factor` times their median is about six standard deviations.
 */
const STEPS = { factor: 3.6, min: 12, recent: 48 };
/** A sensor whose range is at least this many of its smallest steps is taken to flicker by one such step. */
const COARSE_STEPS = 3;
/** The tolerance for the rounding of decimal values, in steps. */
const ROUNDING = 0.01;

const blockSchema = v.object({
  samples: finite,
  ms: finite,
  low: finite,
  high: finite,
  rise: finite,
  fall: finite,
  turns: finite,
});
type Block = v.InferOutput<typeof blockSchema>;

export const noiseSchema = v.object({
  block: blockSchema,
  swings: v.array(finite),
  direction: finite,
  lowest: finite,
  highest: finite,
  steps: v.array(finite),
  /** The smallest step so far, or 0 if there has been none. */
  resolution: finite,
  /** The sensor has had at most two different values. */
  isSwitch: v.boolean(),
});
export type NoiseState = v.InferOutput<typeof noiseSchema>;

export class Noise {
  private readonly data: NoiseState;

  constructor(first: number, saved?: NoiseState) {
    const unknown = { swings: [], steps: [], direction: 0, resolution: 0, isSwitch: true };
    this.data = structuredClone(saved ?? { ...unknown, block: blockAt(first), lowest: first, highest: first });
  }

  add(value: number, previous: number, elapsedMs: number, ageMs: number): void {
    const { data } = this;
    const { block } = data;
    const direction = Math.sign(value - previous) || data.direction;
    if (direction === -data.direction && direction) block.turns++;
    data.direction = direction;
    const step = Math.abs(value - previous);
    if (data.steps.push(value - previous) > STEPS.recent) data.steps.shift();
    if (step) data.resolution = Math.min(step, data.resolution || step);
    data.isSwitch &&= data.lowest === data.highest || value === data.lowest || value === data.highest;
    data.lowest = Math.min(data.lowest, value);
    data.highest = Math.max(data.highest, value);
    block.low = Math.min(block.low, value);
    block.high = Math.max(block.high, value);
    block.rise = Math.max(block.rise, value - block.low);
    block.fall = Math.max(block.fall, block.high - value);
    block.samples++;
    block.ms += elapsedMs;
    if (!hasLasted(block, forAge(BLOCK, ageMs))) return;
    if (data.swings.push(swingOf(block)) > BLOCKS) data.swings.shift();
    data.block = blockAt(value);
  }

  /** For a high limit `side` is 1, and for a low limit it is -1. */
  deadband(limit: number, side: number): number {
    const { swings, block, lowest, highest } = this.data;
    const swing = swings.length ? median(swings) : swingOf(block);
    const room = Math.max(0, side > 0 ? limit - lowest : highest - limit);
    return Math.max(Math.min(DEADBAND_SWINGS * swing, MAX_SHARE * room), this.flicker());
  }

  state(): NoiseState {
    return structuredClone(this.data);
  }

  /** How far the value moves from one sample to the next by chance. */
  private flicker(): number {
    const { steps, resolution, lowest, highest, isSwitch } = this.data;
    if (isSwitch || steps.length < STEPS.min) return 0;
    const bend = median(steps.slice(1).map((step, at) => Math.abs(step - steps[at])));
    const oneStep = (1 - ROUNDING) * resolution;
    return Math.max(STEPS.factor * bend, highest - lowest >= COARSE_STEPS * oneStep ? oneStep : 0);
  }
}

function blockAt(value: number): Block {
  return { samples: 0, ms: 0, low: value, high: value, rise: 0, fall: 0, turns: 0 };
}

/** A trend moves one way only, so the smaller of the largest rise and the largest fall leaves it out. */
function swingOf({ rise, fall, turns }: Block): number {
  return turns < MIN_TURNS ? 0 : Math.min(rise, fall);
}
