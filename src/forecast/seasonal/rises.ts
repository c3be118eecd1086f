/** Predictors for a counter's total, which add to it what it rose by at the same phase of earlier cycles. */
import { clamp } from '../../values';
import { median } from '../statistics';
import { PENALTY, type Predictor } from './predictor';
import type { Track } from './track';

const CYCLES_AVERAGED = [1, 3, 7, 21];
/** In cycles: the present pace is that of the last three hours of a day, and half of it is gone three hours later. */
const PACE_SPAN = 1 / 8;
const MAX_PACE = 3;

const scratch = new Float64Array(Math.max(...CYCLES_AVERAGED));

export function risePredictors(length: number, periods: number[]): Predictor[] {
  return periods.flatMap((period) =>
    CYCLES_AVERAGED.filter((_, at, all) => !at || all[at - 1] * period < length).map((cycles) => rises(period, cycles)),
  );
}

/** The variants add the mean rise, the median rise, and the mean rise at the present pace, which fades or stays. */
function rises(period: number, cycles: number): Predictor {
  const span = Math.ceil(PACE_SPAN * period);
  const fading = 0.5 ** (1 / span);
  /** The mean rise between two times, over the earlier cycles. Leaves each cycle's rise in `scratch`. */
  const meanRise = ({ values }: Track, from: number, to: number, count: number): number => {
    let sum = 0;
    for (let cycle = 1; cycle <= count; cycle++) {
      const lag = Math.round(cycle * period);
      sum += scratch[cycle - 1] = values[to - lag] - values[Math.max(0, from - lag)];
    }
    return sum / count;
  };
  return {
    variants: 4,
    needs: Math.ceil(period) + 1,
    lookback: Math.ceil((cycles + 1) * period),
    penalty: PENALTY.profile,
    predict(track, origin, rows) {
      const [usual, middle, brief, lasting] = rows;
      const now = origin - 1;
      const [latest, count] = [track.values[now], Math.min(cycles, Math.floor(now / period))];
      const usualLately = meanRise(track, now - span, now, count);
      const pace = usualLately > 0 ? clamp((latest - track.values[now - span]) / usualLately, 0, MAX_PACE) : 1;
      const whole = Math.floor(period);
      for (let step = 0, share = 1, previous = 0, excess = 0; step < Math.min(whole, usual.length); step++) {
        const rise = meanRise(track, now, origin + step, count);
        excess += (rise - previous) * (pace - 1) * (share *= fading);
        previous = rise;
        usual[step] = latest + rise;
        middle[step] = latest + median(scratch, count);
        brief[step] = latest + rise + excess;
        lasting[step] = latest + rise * pace;
      }
      // Each further cycle rises as the first usually does.
      for (let step = whole; step < usual.length; step++) {
        for (const row of [usual, middle, brief, lasting])
          row[step] = row[step - 1] + stepRise(usual, step % whole, latest);
      }
    },
  };
}

function stepRise(row: Float64Array, step: number, latest: number): number {
  return row[step] - (step ? row[step - 1] : latest);
}
