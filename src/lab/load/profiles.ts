/** A load over time: each level, in clients, holds from its time until the next. Plain data, so threads can share it. */
export interface Load {
  /** Seconds from the start, rising, the first being 0. */
  times: Float64Array;
  levels: Float64Array;
  seconds: number;
}

export const PROFILES = ['ascending', 'descending', 'constant'] as const;
export type Profile = (typeof PROFILES)[number];

/** The Proliot paper's profiles. With its 140 clients and 420 s, a ramp gains or loses one client every 3 s. */
export function profileLoad(profile: Profile, clients: number, seconds: number): Load {
  const length = profile === 'constant' ? 1 : clients;
  return {
    times: Float64Array.from({ length }, (_, step) => (step * seconds) / length),
    levels: Float64Array.from({ length }, (_, step) => (profile === 'ascending' ? step + 1 : clients - step)),
    seconds,
  };
}

export function levelAt({ times, levels }: Load, seconds: number): number {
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
