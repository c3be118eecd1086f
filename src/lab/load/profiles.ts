/** A load over time: each level, in clients, holds from its time until the next. Plain data, so threads can share it. */
export interface Load {
  /** Seconds from the start, rising, the first being 0. */
  times: Float64Array;
  levels: Float64Array;
  seconds: number;
  /** It starts again after `seconds`, without an end. */
  repeat?: boolean;
}

export const PROFILES = ['ascending', 'descending', 'constant', 'wave'] as const;
export type Profile = (typeof PROFILES)[number];

/**
 * The Proliot paper's profiles. With its 140 clients and 420 s, a ramp gains or loses one client every 3 s.
 * A wave is ours: ascending in the first half of the time, and descending in the second.
 */
export function profileLoad(profile: Profile, clients: number, seconds: number): Load {
  const length = { ascending: clients, descending: clients, constant: 1, wave: 2 * clients }[profile];
  const rising = profile === 'ascending' || profile === 'wave';
  const level = (step: number): number => (rising ? Math.min(step + 1, 2 * clients - step) : clients - step);
  return {
    times: Float64Array.from({ length }, (_, step) => (step * seconds) / length),
    levels: Float64Array.from({ length }, (_, step) => level(step)),
    seconds,
  };
}

/** The load after its first level has been held for `seconds`. */
export function afterWarmup(load: Load, seconds: number): Load {
  const times = load.times.map((time, step) => (step ? time + seconds : 0));
  return { ...load, times, seconds: load.seconds + seconds };
}

export function levelAt({ times, levels, seconds: period, repeat }: Load, elapsed: number): number {
  const seconds = repeat ? elapsed % period : elapsed;
  let low = 0;
  let high = times.length - 1;
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (times[middle] <= seconds) low = middle;
    else high = middle - 1;
  }
  return levels[low];
}

export function peakOf({ levels }: Load): number {
  let peak = 0;
  for (let step = 0; step < levels.length; step++) peak = Math.max(peak, levels[step]);
  return peak;
}
