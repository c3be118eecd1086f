/** Tests every predictor on the series' own past, and weights the predictors by their errors. Each test is called a trial. */
import { clamp } from '../../values';
import { sorted, sum } from '../statistics';
import type { Predictor } from './predictor';
import type { Scale } from './scales';
import { TrimmedMean } from './trimmed-mean';

/** A long horizon is scored at about this many of its steps. */
const MAX_STEPS = 48;
/** Each segment of the horizon is this many times as long as the previous one, and has its own weights. */
const SEGMENT_GROWTH = 3;
/** The errors of neighbouring steps are much alike, so a band takes this many of them from a trial. */
const BAND_STEPS = 5;
/** The most members that have weight in one segment. More members cost time, and do not help on M4 Hourly. */
const MAX_MEMBERS = 16;
const MAX_VARIANTS = 6;

// Halving or doubling any of the following moves the error on M4 Hourly by under 1 %.

/** The trials cover the longest of these spans. */
const SPAN = { horizons: 7, cycles: 14, samples: 300 };
/** The number of trials is one of `counts`, so that all trials have about `steps` steps. Primes do not line up with a cycle. */
const TRIALS = { steps: 700, counts: [23, 29, 31, 37, 41, 47] };
const OLDEST_TRIAL_WEIGHT = 0.3;
/** A score is moved by this share towards the score in each neighbouring segment. */
const NEIGHBOUR_SHARE = 0.2;
/** A member's weight is error^(−√trials). This is the largest exponent. */
const MAX_WEIGHT_EXPONENT = 4;
/** As a share of the best member's weight. */
const MIN_WEIGHT = 0.05;
/** The penalty for a member that had too few values for some trials, and the share of such trials that excludes it. */
const UNTRIED_PENALTY = 0.3;
const MAX_UNTRIED = 0.95;
const WORST_SCORE = 50;
/** The weight of trials whose trend differs from the present trend. It applies only if enough trials have the present trend. */
const UNLIKE_TRIAL_WEIGHT = 0.02;
const MIN_ALIKE_TRIALS = 3;

export interface Candidate {
  predictor: Predictor;
  scale: Scale;
}

/** Steps of the horizon that share weights and a band: `steps[from]` to `steps[to - 1]`. */
export interface Segment {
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
  readonly segments: Segment[];
  /** For each member, its forecasts by trial and step; NaN where it had too few values. */
  private readonly forecasts: Float64Array[] = [];
  private readonly penalty: number[] = [];
  /** The real values, by trial and step. They are NaN in a gap and beyond the series' end. */
  private readonly outcomes: Float64Array;

  /** `values` is NaN in gaps. `isAlike` tells whether the series had the same trend at an origin as it has at its end. */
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
    this.segments = segmentsOf(steps, values.length - (origins.at(-1) ?? values.length));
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
      this.penalty.push(...tables.map(() => predictor.penalty));
    }
  }

  /** Gives a weight for each member in each segment. The weights of a segment add up to 1. */
  weights(): Float64Array[] {
    // A trend that has just begun has no long trials yet, so the scores of its short trials are used instead.
    const scores: Float64Array[] = [];
    let borrowing = false;
    for (const segment of this.segments) {
      const alike = this.origins.filter(
        (_, trial) => this.alike[trial] && !Number.isNaN(this.outcomes[trial * this.steps.length + segment.from]),
      );
      const enough = alike.length >= MIN_ALIKE_TRIALS;
      scores.push(borrowing && !enough ? scores.at(-1)! : this.scoresIn(segment, enough));
      borrowing ||= enough && this.alike.includes(false);
    }
    return scores.map((own, at) => {
      const [before, after] = [scores[at - 1] ?? own, scores[at + 1] ?? own];
      const evidence = Math.sqrt(this.segments[at].independent);
      const blended = own.map((score, member) => {
        const pull = NEIGHBOUR_SHARE * (before[member] + after[member] - 2 * score);
        return score + pull + this.penalty[member] / evidence;
      });

      const best = Math.min(...blended);
      const weights = blended.map((score) => Math.exp(Math.min(MAX_WEIGHT_EXPONENT, evidence) * (best - score)));
      const lowest = Math.max(MIN_WEIGHT, sorted(weights).at(-MAX_MEMBERS) ?? 0);
      const kept = weights.map((weight) => (weight < lowest ? 0 : weight));
      const total = sum(kept);
      return kept.map((weight) => weight / total);
    });
  }

  /** The real value minus the weighted forecast, for each trial and step of a segment. `extra` is added to each error. */
  errorsIn({ from, to }: Segment, weights: Float64Array, extra: (origin: number, t: number) => number): number[] {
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
  private scoresIn({ from, to }: Segment, onlyAlike: boolean): Float64Array {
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
 * The origins of the trials. They cover the latest part of the series, with several horizons and cycles if the series is
 * long enough. `cycle` is the shortest period, or 0. Unless `even` is set, there are more trials near the present.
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

function segmentsOf(steps: number[], span: number): Segment[] {
  const segments: Segment[] = [];
  for (let from = 0, end = 1; from < steps.length; end = SEGMENT_GROWTH * end + 1) {
    // A short remainder joins the previous segment.
    const to = 1.5 * end > steps.at(-1)! && from ? steps.length : steps.filter((step) => step < end).length;
    const centre = (steps[from] + steps[to - 1]) / 2;
    segments.push({ from, to, centre, independent: Math.max(1, span / (1 + centre)) });
    from = to;
  }
  return segments;
}
