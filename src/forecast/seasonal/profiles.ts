/** Predictors that repeat earlier cycles, corrected by how far the series has lately run above or below them. */
import { clamp } from '../../values';
import { median } from '../statistics';
import { alikeDaysProfile, compareDays, DAYS_IN_WEEK, WEEKS_COMPARED } from './alike-days';
import { PENALTY, type Predictor } from './predictor';
import type { Track } from './track';

/** The usual value at time `t`, from the cycles that lie before both `t` and `origin`. */
type Profile = (track: Track, t: number, origin: number) => number;

interface Averaging {
  cycles: number;
  by: 'mean' | 'median';
}

const SHORT_CYCLE: Averaging[] = [
  { cycles: 1, by: 'mean' },
  { cycles: 3, by: 'mean' },
  { cycles: 7, by: 'median' },
  { cycles: 21, by: 'mean' },
];
const LONG_CYCLE: Averaging[] = [
  { cycles: 1, by: 'mean' },
  { cycles: 5, by: 'median' },
];
/** In cycles, on each side. A wider one flattens the cycle; a narrower one left 3 % more error on noisy web traffic. */
const WIDEST_SMOOTHING = 1 / 6;
/** The half-lives of a deviation that are tried, in cycles. For a day they are 2, 12 and 36 hours. */
const HALF_LIVES = [1 / 12, 1 / 2, 3 / 2];
/** The deviation over the last cycle is measured at this many points. */
const DEVIATION_POINTS = 24;

const scratch = new Float64Array(32);

/** `periods` are shortest first. */
export function profilePredictors(track: Track, periods: number[]): Predictor[] {
  const [shortest] = periods;
  return periods.flatMap((period) => {
    const smoothing = bestSmoothing(track, period);
    const available = (track.length - 1) / period;
    const averagings = (period === shortest ? SHORT_CYCLE : LONG_CYCLE).filter(
      (_, at, all) => !at || all[at - 1].cycles < available,
    );
    const predictors = averagings.map((averaging) =>
      corrected(profileOf(period, averaging, smoothing), period, averaging.cycles, shortest, smoothing),
    );
    if (smoothing) predictors.push(corrected(profileOf(period, SHORT_CYCLE[0], 0), period, 1, shortest, 0));
    if (period > shortest) {
      const inner = profileOf(shortest, { cycles: 7, by: 'mean' }, smoothing);
      predictors.push(corrected(nested(inner, shortest, period), period + shortest, 5, shortest, smoothing));
    }
    if (Math.abs(period / shortest - DAYS_IN_WEEK) < 0.01) {
      predictors.push(alikeDays(shortest, bestSmoothing(track, shortest)));
    }
    return predictors;
  });
}

function alikeDays(day: number, smoothing: number): Predictor {
  const predictor = corrected(alikeDaysProfile(day, smoothing), day, DAYS_IN_WEEK * WEEKS_COMPARED, day, smoothing);
  return {
    ...predictor,
    needs: Math.ceil(DAYS_IN_WEEK * day) + 1,
    predict(track, origin, rows) {
      compareDays(track, origin, day);
      predictor.predict(track, origin, rows);
    },
  };
}

/** `smoothing` is how many neighbours on each side are averaged with a value. */
function profileOf(period: number, { cycles, by }: Averaging, smoothing: number): Profile {
  return (track, t, origin) => {
    const first = t < origin ? 1 : Math.floor((t - origin + 0.5) / period) + 1;
    let count = 0;
    let sum = 0;
    for (; count < cycles; count++) {
      const at = Math.round(t - (first + count) * period);
      if (at < 0) break;
      sum += scratch[count] = smoothing
        ? track.mean(at - smoothing, Math.min(origin, at + smoothing + 1))
        : track.values[at];
    }
    return by === 'median' && count ? median(scratch, count) : sum / count;
  };
}

/** The short cycle's profile, plus how far the series lay from it at this phase of the long cycle: Sundays are lower. */
function nested(inner: Profile, short: number, long: number): Profile {
  return (track, t, origin) => {
    const ahead = Math.max(0, t - origin + 1);
    let count = 0;
    let sum = 0;
    for (let cycle = Math.ceil(ahead / long) || 1; count < 4; cycle++, count++) {
      const at = Math.round(t - cycle * long);
      const then = Math.min(origin, at + 1 - ahead);
      if (then <= short + 1) break;
      sum += track.values[at] - inner(track, at, then);
    }
    return inner(track, t, origin) + (count ? sum / count : 0);
  };
}

/** The smoothing with which the last cycles predict the next cycle best. A short cycle is not smoothed. */
function bestSmoothing(track: Track, period: number): number {
  const from = Math.ceil(Math.max(period, track.length - 4 * period));
  const stride = Math.ceil((track.length - from) / 400);
  let [best, lowest] = [0, Infinity];
  for (let smoothing = 0; smoothing <= WIDEST_SMOOTHING * period; smoothing = 2 * smoothing + 1) {
    const profile = profileOf(period, SHORT_CYCLE[1], smoothing);
    let error = 0;
    for (let t = from; t < track.length; t += stride) error += Math.abs(track.values[t] - profile(track, t, t));
    if (error < lowest) [best, lowest] = [smoothing, error];
  }
  return best;
}

/**
 * A profile plus the series' deviation from it. The six variants continue that deviation in different ways. In the first
 * two, it fades quickly or slowly. In the next two, it fades to the last cycle's mean deviation, without or with that
 * cycle's growth. In the fifth, it stays. In the sixth, the last cycle's level and amplitude both fade, as after a hot
 * day.
 */
function corrected(profile: Profile, period: number, cycles: number, shortest: number, smoothing: number): Predictor {
  const length = Math.round(shortest);
  const stride = Math.ceil(length / DEVIATION_POINTS);
  const [soon, slowly, overCycles] = HALF_LIVES.map((halfLife) => 0.5 ** (1 / (halfLife * shortest)));
  return {
    variants: 6,
    needs: Math.ceil(period) + 1,
    lookback: Math.ceil((cycles + 3) * period),
    penalty: PENALTY.profile,
    predict(track, origin, [brief, lingering, levelled, growing, anchored, scaled]) {
      const deviationOver = (span: number, step: number): number => {
        let [sum, count] = [0, 0];
        for (let to = origin; to > origin - span && to - step >= period; to -= step, count++) {
          sum += track.mean(to - step, to) - profile(track, to - 1 - (step >> 1), origin);
        }
        return count ? sum / count : 0;
      };
      const latest = deviationOver(1, 1);
      const recent = smoothing ? deviationOver(smoothing, Math.ceil(smoothing / 8)) : latest;
      const usual = deviationOver(length, stride);
      const span = Math.min(length, origin - length);
      const lastRise = track.mean(origin - span, origin) - track.mean(origin - span - length, origin - length);
      const { amplitudeChange, centre } = amplitudeChangeOf(
        profile,
        track,
        origin,
        Math.max(period, origin - length),
        stride,
      );
      const unexplained = recent - usual - amplitudeChange * (profile(track, origin - 1, origin) - centre);

      for (let step = 0, fast = 1, slow = 1, slowest = 1; step < brief.length; step++) {
        const base = profile(track, origin + step, origin);
        const growth = (lastRise * Math.floor((step + 0.5) / period) * period) / length;
        fast *= soon;
        slow *= slowly;
        slowest *= overCycles;
        brief[step] = base + recent * fast;
        lingering[step] = base + ((recent + usual) / 2) * slow;
        levelled[step] = base + usual + (recent - usual) * fast;
        growing[step] = base + usual + (recent - usual) * slow + growth;
        anchored[step] = base + latest + growth;
        scaled[step] =
          base + (usual + amplitudeChange * (base - centre)) * slowest + unexplained * Math.sqrt(fast * slow);
      }
    },
  };
}

/** By what share the series' amplitude has exceeded its profile's since `from`. `centre` is the profile's mean in that time. */
function amplitudeChangeOf(
  profile: Profile,
  track: Track,
  origin: number,
  from: number,
  stride: number,
): { amplitudeChange: number; centre: number } {
  let count = 0;
  let centre = 0;
  let meanDeviation = 0;
  let squares = 0;
  let products = 0;
  for (let t = origin - 1; t >= from; t -= stride) {
    const base = profile(track, t, origin);
    const deviation = track.values[t] - base;
    const distance = base - centre;
    centre += distance / ++count;
    meanDeviation += (deviation - meanDeviation) / count;
    squares += distance * (base - centre);
    products += distance * (deviation - meanDeviation);
  }
  return { amplitudeChange: squares ? clamp(products / squares, -1, 1) : 0, centre };
}
