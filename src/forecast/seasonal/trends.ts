/** Predictors that know of no cycle: levels and straight lines, over windows from one value to thousands. */
import { BOLDNESS, type Predictor } from './predictor';

const LEVEL_WINDOWS = [1, 3, 8, 24, 72, 256, 1024, 4096];
const SLOPE_WINDOWS = [1, 3, 8, 24, 72, 256];

/** For a series of this length. A window is offered once the one before it is full. */
export function levelPredictors(length: number, horizon: number): Predictor[] {
  return LEVEL_WINDOWS.filter((_, at) => !at || LEVEL_WINDOWS[at - 1] < length).map((window) => level(window, horizon));
}

export function trendPredictors(length: number): Predictor[] {
  return SLOPE_WINDOWS.filter((_, at) => !at || 2 * SLOPE_WINDOWS[at - 1] < length).map(trend);
}

/** The mean of the latest values. */
function level(window: number, horizon: number): Predictor {
  return {
    variants: 1,
    needs: 1,
    lookback: window,
    boldness: window === 1 ? 0 : BOLDNESS.level * Math.sqrt(Math.min(1, window / horizon)),
    predict: (track, origin, [row]) => void row.fill(track.mean(origin - window, origin)),
  };
}

/**
 * The slope from one window's mean to the next. It goes on from the line through both, as suits a noisy gauge; from the
 * last value, as suits a counter; and from the last value while dying away, as suits what is about to turn.
 */
function trend(window: number): Predictor {
  const damping = 1 - 1 / (2 * window + 2);
  return {
    variants: 3,
    needs: 2,
    lookback: 2 * window,
    boldness: BOLDNESS.trend,
    predict(track, origin, [line, drift, damped]) {
      const width = Math.min(window, origin >> 1);
      const recent = track.mean(origin - width, origin);
      const slope = (recent - track.mean(origin - 2 * width, origin - width)) / width;
      const last = track.values[origin - 1];
      for (let step = 0, rise = slope, reached = last; step < line.length; step++) {
        line[step] = recent + slope * (step + (width + 1) / 2);
        drift[step] = last + slope * (step + 1);
        damped[step] = reached += rise *= damping;
      }
    },
  };
}
