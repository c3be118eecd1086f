/** Tries every predictor from moments in the series' own past, and weighs them by how they did. */
import { clamp } from '../../values';
import { sorted, sum } from '../statistics';
import type { Predictor } from './predictor';
import type { Scale } from './scales';
import { TrimmedMean } from './trimmed-mean';

/** A long horizon is scored at about this many of its steps. */
const MAX_STEPS = 48;
/** Each stretch of the horizon is this many times as long as the one before, and has weights of its own. */
const STRETCH_GROWTH = 3;
/** The errors of neighbouring steps are much alike, so a band takes this many of them from a trial. */
const BAND_STEPS = 5;
/** The most members that have weight in one stretch. More cost time, and add nothing on M4 Hourly. */
const MAX_MEMBERS = 16;
const MAX_VARIANTS = 6;

// Halving or doubling any of the following moves the error on M4 Hourly by under 1 %.

/** The trials go back by the longest of these. */
const SPAN = { horizons: 7, cycles: 14, samples: 300 };
/** As many of these trials as make about this many steps in all. Primes do not fall in step with a cycle. */
const TRIALS = { steps: 700, counts: [23, 29, 31, 37, 41, 47] };
const OLDEST_TRIAL_WEIGHT = 0.3;
/** A score moves this share of the way to that in each neighbouring stretch. */
const NEIGHBOUR_SHARE = 0.2;
/** A member's weight is its error to the power of minus the root of the number of trials, up to this. */
const SHARPEST = 4;
/** As a share of the best member's weight. */
const MIN_WEIGHT = 0.05;
/** What a member's score rises by if it had too few values for the trials, and the share of them that rules it out. */
const UNTRIED_PENALTY = 0.3;
const MAX_UNTRIED = 0.95;
const WORST_SCORE = 50;
/** Trials from moments unlike the present count this much, if there are at least this many of the other kind. */
const UNLIKE_TRIAL_WEIGHT = 0.02;
const MIN_ALIKE_TRIALS = 3;

export interface Candidate {
  predictor: Predictor;
  scale: Scale;
}

/** Steps of the horizon that share weights and a band: `steps[from]` to `steps[to - 1]`. */
export interface Stretch {
  from: number;
  to: number;
  /** The step at its middle, counting from 0. */
  centre: number;
  /** About how many trials of it the backtest holds that do not overlap. */
  independent: number;
}

/** A member is one variant of one candidate. They are numbered in the candidates' order. */
export class Backtest {
  /** How many values each trial was given, the latest trial first. */
  readonly origins: number[];
  private readonly alike: boolean[];
  readonly steps: number[];
  readonly stretches: Stretch[];
  /** For each member, its forecasts by trial and step; NaN where it had too few values. */
  private readonly forecasts: Float64Array[] = [];
  private readonly boldness: number[] = [];
  /** What came to pass, by trial and step; NaN in a gap, and beyond the series' end. */
  private readonly outcomes: Float64Array;

  /** `values` is NaN in gaps. `isAlike` tells whether the series was at an origin as it is at its end. */
  constructor(
    candidates: Candidate[],
    values: Float64Array,
    horizon: number,
    origins: number[],
    isAlike: (origin: number) => boolean,
  ) {
    this.origins = origins;
    this.alike = origins.map(isAlike);
    const reach = Math.min(horizon, values.length - (origins.at(-1) ?? 0));
    const steps = (this.steps = stepsWithin(reach));
    this.stretches = stretchesOf(steps, values.length - (origins.at(-1) ?? values.length));
    this.outcomes = new Float64Array(origins.length * steps.length).map(
      (_, cell) => values[origins[Math.floor(cell / steps.length)] + steps[cell % steps.length]] ?? NaN,
    );

    const rows = Array.from({ length: MAX_VARIANTS }, () => new Float64Array(reach));
    for (const { predictor, scale } of candidates) {
      const tables = Array.from({ length: predictor.variants }, () => new Float64Array(this.outcomes.length).fill(NaN));
      for (let trial = 0; trial < origins.length && origins[trial] >= predictor.needs; trial++) {
        scale.predict(predictor, origins[trial], rows);
        for (let variant = 0; variant < tables.length; variant++) {
          const [table, row] = [tables[variant], rows[variant]];
          for (let at = 0; at < steps.length; at++) table[trial * steps.length + at] = row[steps[at]];
        }
      }
      this.forecasts.push(...tables);
      this.boldness.push(...tables.map(() => predictor.boldness));
    }
  }

  /** For each stretch, a weight for each member. They add up to 1. */
  weights(): Float64Array[] {
    // A series that has just begun to move has no long trial of that yet, so its short ones speak for the rest.
    const scores: Float64Array[] = [];
    let borrowing = false;
    for (const stretch of this.stretches) {
      const alike = this.origins.filter(
        (_, trial) => this.alike[trial] && !Number.isNaN(this.outcomes[trial * this.steps.length + stretch.from]),
      );
      const enough = alike.length >= MIN_ALIKE_TRIALS;
      scores.push(borrowing && !enough ? scores.at(-1)! : this.scoresIn(stretch, enough));
      borrowing ||= enough && this.alike.includes(false);
    }
    return scores.map((own, at) => {
      const [before, after] = [scores[at - 1] ?? own, scores[at + 1] ?? own];
      const evidence = Math.sqrt(this.stretches[at].independent);
      const blended = own.map((score, member) => {
        const pull = NEIGHBOUR_SHARE * (before[member] + after[member] - 2 * score);
        return score + pull + this.boldness[member] / evidence;
      });

      const best = Math.min(...blended);
      const weights = blended.map((score) => Math.exp(Math.min(SHARPEST, evidence) * (best - score)));
      const least = Math.max(MIN_WEIGHT, sorted(weights).at(-MAX_MEMBERS) ?? 0);
      const kept = weights.map((weight) => (weight < least ? 0 : weight));
      const total = sum(kept);
      return kept.map((weight) => weight / total);
    });
  }

  /** Outcome less weighted forecast, for each trial and step of a stretch, plus what `extra` adds for those two times. */
  errorsIn({ from, to }: Stretch, weights: Float64Array, extra: (origin: number, t: number) => number): number[] {
    const { origins, steps, forecasts, outcomes } = this;
    const members = [...weights.keys()].filter((member) => weights[member]);
    const mean = new TrimmedMean(members.length);
    const stride = Math.ceil((to - from) / BAND_STEPS);
    const errors: number[] = [];
    for (let trial = 0; trial < origins.length; trial++) {
      for (let at = from + (trial % stride); at < to; at += stride) {
        const cell = trial * steps.length + at;
        for (let index = 0; index < members.length; index++) {
          const forecast = forecasts[members[index]][cell];
          mean.set(index, forecast, weights[members[index]]);
        }
        const error = outcomes[cell] - mean.value();
        if (Number.isFinite(error)) errors.push(error + extra(origins[trial], origins[trial] + steps[at]));
      }
    }
    return errors;
  }

  /**
   * The logarithm of each member's error over the best member's, in the trials that it took part in. A trial's loss is
   * the cube root of its error, so that a member is judged by its usual trial and not by its worst.
   */
  private scoresIn({ from, to }: Stretch, onlyAlike: boolean): Float64Array {
    const { origins, steps, forecasts, outcomes } = this;
    const importance = origins.map(
      (_, trial) =>
        (1 - ((1 - OLDEST_TRIAL_WEIGHT) * trial) / origins.length) *
        (onlyAlike && !this.alike[trial] ? UNLIKE_TRIAL_WEIGHT : 1),
    );
    const losses = forecasts.map((table) => {
      const byTrial = new Float64Array(origins.length);
      for (let trial = 0; trial < origins.length; trial++) {
        let error = 0;
        for (let cell = trial * steps.length + from, end = cell + to - from; cell < end; cell++) {
          if (!Number.isNaN(outcomes[cell])) error += Math.abs(outcomes[cell] - table[cell]);
        }
        byTrial[trial] = Math.cbrt(error) * importance[trial];
      }
      return byTrial;
    });
    const totals = losses.map(sum);
    const reference = losses[totals.indexOf(Math.min(...totals.filter(Number.isFinite)))];
    const floor = 1e-6 * totals[0] + Number.MIN_VALUE;

    return Float64Array.from(losses, (byTrial) => {
      let [own, others, missed] = [floor, floor, 0];
      for (let trial = 0; trial < byTrial.length; trial++) {
        if (Number.isNaN(byTrial[trial])) {
          missed += reference[trial];
        } else {
          own += byTrial[trial];
          others += reference[trial];
        }
      }
      const untried = missed / (missed + others);
      const score = 3 * Math.log(own / others) + UNTRIED_PENALTY * untried ** 2;
      return untried > MAX_UNTRIED ? WORST_SCORE : Math.min(WORST_SCORE, score);
    });
  }
}

/**
 * Spread over the latest part of the series: enough for several horizons and cycles, if it is that long. `cycle` is the
 * shortest period, or 0. Unless `even`, trials lie closer towards the present.
 */
export function originsFor(length: number, horizon: number, cycle: number, even: boolean): number[] {
  const wanted = Math.max(SPAN.horizons * horizon, SPAN.cycles * cycle, SPAN.samples);
  const earliest = cycle ? Math.min(cycle + 1, length / 2) : length / 5;
  const span = Math.min(wanted, length - Math.max(2, earliest));
  const affordable = TRIALS.counts.findLast((count) => (count - 1) * horizon <= TRIALS.steps) ?? TRIALS.counts[0];
  const count = Math.min(Math.floor(span), affordable);
  const back = (trial: number): number => trial + Math.floor((span - count) * (trial / count) ** (even ? 1 : 2.5));
  return Array.from({ length: Math.max(0, count) }, (_, trial) => length - 1 - back(trial));
}

function stepsWithin(reach: number): number[] {
  const longestStride = Math.ceil(reach / MAX_STEPS);
  const steps: number[] = [];
  for (let step = 0; step < reach; step += clamp(step >> 2, 1, longestStride)) steps.push(step);
  return steps;
}

function stretchesOf(steps: number[], span: number): Stretch[] {
  const stretches: Stretch[] = [];
  for (let from = 0, end = 1; from < steps.length; end = STRETCH_GROWTH * end + 1) {
    // A short remainder joins the stretch before it.
    const to = 1.5 * end > steps.at(-1)! && from ? steps.length : steps.filter((step) => step < end).length;
    const centre = (steps[from] + steps[to - 1]) / 2;
    stretches.push({ from, to, centre, independent: Math.max(1, span / (1 + centre)) });
    from = to;
  }
  return stretches;
}
