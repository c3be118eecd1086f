/** Predictors without a cycle: levels and straight lines, over windows from one value to thousands. */
import { PENALTY, type Predictor } from './predictor';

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
    penalty: window === 1 ? 0 : PENALTY.level * Math.sqrt(Math.min(1, window / horizon)),
    predict: (track, origin, [row]) => void row.fill(track.mean(origin - window, origin)),
  };
}

/**
 * Continues the slope from one window's mean to the next. The first variant starts on the line through both means, which
 * suits a noisy gauge. The second starts at the last value, which suits a counter. The third also damps the slope.
 */
function trend(window: number): Predictor {
  const damping = 1 - 1 / (2 * window + 2);
  return {
    variants: 3,
    needs: 2,
    lookback: 2 * window,
    penalty: PENALTY.trend,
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
