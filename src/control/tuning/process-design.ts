/** Calculates gains in seconds from a relay experiment. It loads mathjs, so nodes run it in a thread. */
import { lusolve } from 'mathjs';
import type { Gains } from '../law';
import type { RelayPoint } from './relay';
import { gainsForProcess, type PidForm, type ProcessModel, type Rule } from './rules';

export interface ProcessDesign extends ProcessModel {
  method: Rule;
  form: PidForm;
  gains: Gains;
  /** The share of the measurement's variance that the model explains. */
  fit: number;
}

/** The search tries a square grid of delays and lags, then a smaller one around the best. */
const GRID = { side: 11, rounds: 7, shrink: 0.45 };
/** If the model explains less than this share of the variance, the swings were noise or a disturbance. */
const MIN_FIT = 0.7;
/** The rules divide by the delay. A delay below this share of the lag would give gains that only amplify noise. */
const MIN_DELAY_SHARE = 0.02;
/** An integrating plant, such as a level, has an infinite lag. Its minimum delay is this share of the time of one swing. */
const MIN_DELAY_SWINGS = 0.5;

export function designForProcess(points: RelayPoint[], switches: number[], method: Rule, form: PidForm): ProcessDesign {
  const { fit, ...model } = fitModel(points, switches);
  if (!(fit >= MIN_FIT)) {
    throw new Error('widen the Band, and do not disturb the process: the reading hardly follows the output');
  }
  // An output that is held until the next sample acts half an interval late.
  const interval = points[points.length - 1].seconds / (points.length - 1);
  const swing = (points[points.length - 1].seconds - points[switches[0]].seconds) / (switches.length - 1);
  const minDelay = Math.min(MIN_DELAY_SHARE * model.lag, MIN_DELAY_SWINGS * swing);
  const delay = Math.max(model.delay + interval / 2, interval, minDelay);
  // A shorter lag cannot be measured, and the rules would give almost no proportional gain.
  const lag = Math.max(model.lag, delay / 10);
  return { method, form, gains: gainsForProcess(method, form, { gain: model.gain, delay, lag }), ...model, fit };
}

/** Least squares for a first-order lag with dead time. Half a cycle of the relay is longer than that dead time. */
function fitModel(points: RelayPoint[], switches: number[]): ProcessModel & { fit: number } {
  const times = switches.map((index) => points[index].seconds);
  const longestDelay = Math.min(...times.slice(1).map((time, at) => time - times[at]));
  const duration = points[points.length - 1].seconds;
  const changes = [0, ...switches].map((index) => points[index]);
  // The output before the experiment is unknown, and affects the readings for one dead time.
  const known = points.filter(({ seconds }) => seconds >= longestDelay);

  const [shortest, longest] = [Math.log(duration / points.length / 10), Math.log(20 * duration)];
  let best = { gain: 0, delay: longestDelay / 2, lag: Math.exp((shortest + longest) / 2), fit: -Infinity };
  for (let round = 0; round < GRID.rounds; round++) {
    const centre = best;
    const offsets = Array.from({ length: GRID.side }, (_, at) => (at / (GRID.side - 1) - 0.5) * GRID.shrink ** round);
    for (const delay of offsets.map((offset) => centre.delay + offset * longestDelay)) {
      if (delay < 0 || delay > longestDelay) continue;
      for (const lag of offsets.map((offset) => centre.lag * Math.exp(offset * (longest - shortest)))) {
        const candidate = { delay, lag, ...regress(known, changes, delay, lag) };
        if (candidate.fit > best.fit) best = candidate;
      }
    }
  }
  return best;
}

/** Given a delay and a lag, y = gain × (the lagged output) + a × (the fading first state) + b is linear. */
function regress(
  points: RelayPoint[],
  changes: RelayPoint[],
  delay: number,
  lag: number,
): { gain: number; fit: number } {
  const normal = [0, 1, 2].map(() => [0, 0, 0]);
  const moments = [0, 0, 0];
  const origin = points[0];
  let squares = 0;
  // The lagged output stood at `state` when change `at` reached the plant.
  let [at, state] = [0, 0];
  const laggedAt = (seconds: number): number =>
    changes[at].output + (state - changes[at].output) * Math.exp((changes[at].seconds - seconds) / lag);

  for (const { seconds, measured } of points) {
    for (; at + 1 < changes.length && changes[at + 1].seconds <= seconds - delay; at++) {
      state = laggedAt(changes[at + 1].seconds);
    }
    const row = [laggedAt(seconds - delay), Math.exp((origin.seconds - seconds) / lag), 1];
    const y = measured - origin.measured;
    squares += y * y;
    for (let i = 0; i < 3; i++) {
      moments[i] += row[i] * y;
      for (let j = 0; j < 3; j++) normal[i][j] += row[i] * row[j];
    }
  }

  // A tiny ridge term keeps the equations solvable if two columns are collinear.
  for (let i = 0; i < 3; i++) normal[i][i] *= 1 + 1e-10;
  const weights = (lusolve(normal, moments) as number[][]).flat();
  const residual = squares - weights.reduce((sum, weight, i) => sum + weight * moments[i], 0);
  return { gain: weights[0], fit: 1 - residual / (squares - moments[2] ** 2 / points.length) };
}
