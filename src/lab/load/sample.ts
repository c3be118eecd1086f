import { Random } from '../random';

const STEP_SECONDS = 60;
const HOURS = 16;

/** A made-up day in a shop, from 7 to 23 o'clock, as `[seconds, requests]`: it has a peak at noon, a busy evening and noise. */
export function sampleTrace(): [number, number][] {
  const random = new Random(1);
  const bump = (hour: number, centre: number, width: number): number => Math.exp(-(((hour - centre) / width) ** 2));
  let wander = 0;
  return Array.from({ length: (HOURS * 3600) / STEP_SECONDS }, (_, step) => {
    const hour = 7 + (step * STEP_SECONDS) / 3600;
    wander = 0.9 * wander + 0.1 * (random.uniform() - 0.5);
    const usual = 20 + 45 * bump(hour, 14, 4) + 50 * bump(hour, 12.5, 0.4) + 70 * bump(hour, 20, 1.5);
    return [step * STEP_SECONDS, Math.round(usual * (1 + wander))];
  });
}
