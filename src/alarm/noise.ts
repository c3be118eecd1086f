/** How far a sensor swings to and fro within an hour. The deadband is learned from this. */
import * as v from 'valibot';
import { finite, hasLasted, HOUR_MS, lowerMedian } from './basics';

/** An hour holds a whole cycle of a compressor or a thermostat, and little of a day's cycle. */
const BLOCK = { samples: 12, ms: HOUR_MS };
/** The swing is the median of this many blocks, so that an incident does not count as noise. */
const BLOCKS = 7;
/** A block with fewer changes of direction holds a trend, a step or one excursion, and no noise. */
const MIN_TURNS = 3;
/** The deadband in swings. For white noise at a sample a minute, this is about six standard deviations. */
const DEADBAND_SWINGS = 1.5;
/** The deadband covers at most this share of the way to the sensor's furthest value, so that a switch can clear. */
const MAX_SHARE = 0.75;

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
});
export type NoiseState = v.InferOutput<typeof noiseSchema>;

export class Noise {
  private readonly own: NoiseState;

  constructor(first: number, saved?: NoiseState) {
    this.own = copyOf(saved ?? { block: blockAt(first), swings: [], direction: 0, lowest: first, highest: first });
  }

  add(value: number, previous: number, elapsedMs: number, ageMs: number): void {
    const { own } = this;
    const { block } = own;
    const direction = Math.sign(value - previous) || own.direction;
    if (direction === -own.direction && direction) block.turns++;
    own.direction = direction;
    own.lowest = Math.min(own.lowest, value);
    own.highest = Math.max(own.highest, value);
    block.low = Math.min(block.low, value);
    block.high = Math.max(block.high, value);
    block.rise = Math.max(block.rise, value - block.low);
    block.fall = Math.max(block.fall, block.high - value);
    block.samples++;
    block.ms += elapsedMs;
    if (!hasLasted(block, BLOCK, ageMs)) return;
    if (own.swings.push(swingOf(block)) > BLOCKS) own.swings.shift();
    own.block = blockAt(value);
  }

  /** For a high limit `side` is 1, and for a low limit it is -1. */
  deadband(limit: number, side: number): number {
    const { swings, block, lowest, highest } = this.own;
    const swing = swings.length ? lowerMedian(swings) : swingOf(block);
    const room = Math.max(0, side > 0 ? limit - lowest : highest - limit);
    return Math.min(DEADBAND_SWINGS * swing, MAX_SHARE * room);
  }

  state(): NoiseState {
    return copyOf(this.own);
  }
}

function blockAt(value: number): Block {
  return { samples: 0, ms: 0, low: value, high: value, rise: 0, fall: 0, turns: 0 };
}

/** A trend moves one way only, so the smaller of the largest rise and the largest fall leaves it out. */
function swingOf({ rise, fall, turns }: Block): number {
  return turns < MIN_TURNS ? 0 : Math.min(rise, fall);
}

function copyOf(state: NoiseState): NoiseState {
  return { ...state, block: { ...state.block }, swings: [...state.swings] };
}
