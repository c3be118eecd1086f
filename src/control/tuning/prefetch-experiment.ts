/** The thesis's two open-loop experiments. Each yields the next prefetch, and resumes with the rate that it gave. */
import { mean } from '../../forecast/statistics';
import { brief } from '../../values';

export interface PrefetchStep {
  prefetch: number;
  rates: number[];
}

export type StepSequence = Generator<number, PrefetchStep[], number>;

/** The staircase ends at the first step that raises the rate by less than this factor, or at the highest step. */
const MIN_GAIN = 1.1;
const HIGHEST_STEP = 30;
/** A model of two parameters, on centred data, needs this many steps. */
const MIN_STEPS = 4;

/** Alternates between prefetch 1 and 2, and takes `pairs` samples of each. */
export function* alternation(pairs: number): StepSequence {
  const steps: PrefetchStep[] = [1, 2].map((prefetch) => ({ prefetch, rates: [] }));
  for (let pair = 0; pair < pairs; pair++) for (const { prefetch, rates } of steps) rates.push(yield prefetch);
  checkResponse(steps);
  return steps;
}

/** Takes `samples` samples at prefetch 1, then at 2, and so on. */
export function* staircase(samples: number): StepSequence {
  const steps: PrefetchStep[] = [];
  for (let prefetch = 1; prefetch <= HIGHEST_STEP; prefetch++) {
    const rates: number[] = [];
    while (rates.length < samples) rates.push(yield prefetch);
    steps.push({ prefetch, rates });
    if (prefetch === 2) checkResponse(steps);
    if (prefetch >= MIN_STEPS && mean(rates) < MIN_GAIN * mean(steps[prefetch - 2].rates)) break;
  }
  return steps;
}

/** The second step must be above the first by 5 %, and by three standard errors. */
function checkResponse([low, high]: PrefetchStep[]): void {
  const [from, to] = [mean(low.rates), mean(high.rates)];
  const variance = (rates: number[], centre: number): number =>
    mean(rates.map((rate) => (rate - centre) ** 2)) / (rates.length - 1);
  if (to > 1.05 * from && to - from > 3 * Math.sqrt(variance(low.rates, from) + variance(high.rates, to))) return;
  const cause =
    to > 1.05 * from ? 'That is within the noise: take more samples' : 'Does something else limit the rate?';
  throw new Error(
    `the rate does not respond to the prefetch: ${brief(from)}/s at 1, and ${brief(to)}/s at 2. ${cause}`,
  );
}
