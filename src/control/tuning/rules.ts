/**
 * Tuning rules for a plant of gain K, delay τ and lag T. Each gives kp, and the integral and derivative times;
 * ki = kp / ti and kd = kp · td. They assume one gain, so on a plant that flattens they suit its steepest part.
 */
import type { Gains } from '../law';

export type TunedPlant = 'process' | 'consumer';
export type PidForm = 'p' | 'pi' | 'pid';
export type Rule = 'ziegler-nichols' | 'cohen-coon' | 'amigo';
export type TuningMethod = Rule | 'root-locus';

/** A first-order lag with dead time. The gains come out in the unit of time of `delay` and `lag`. */
export interface ProcessModel {
  gain: number;
  delay: number;
  lag: number;
}

/** K × kp, ti and td. */
type Rules = Record<Rule, Partial<Record<PidForm, [number, number, number]>>>;

function rulesFor(τ: number, T: number): Rules {
  const θ = τ / (τ + T);
  return {
    'ziegler-nichols': { p: [T / τ, Infinity, 0], pi: [(0.9 * T) / τ, 3 * τ, 0], pid: [(1.2 * T) / τ, 2 * τ, τ / 2] },
    'cohen-coon': {
      p: [(1 + (0.35 * θ) / (1 - θ)) * (T / τ), Infinity, 0],
      pi: [0.9 * (1 + (0.92 * θ) / (1 - θ)) * (T / τ), (τ * (3.3 - 3 * θ)) / (1 + 1.2 * θ), 0],
      pid: [
        1.35 * (1 + (0.18 * θ) / (1 - θ)) * (T / τ),
        (τ * (2.5 - 2 * θ)) / (1 - 0.39 * θ),
        (0.37 * τ * (1 - θ)) / (1 - 0.81 * θ),
      ],
    },
    amigo: {
      pi: [
        0.15 + (0.35 - (τ * T) / (τ + T) ** 2) * (T / τ),
        0.35 * τ + (13 * τ * T ** 2) / (T ** 2 + 12 * τ * T + 7 * τ ** 2),
        0,
      ],
      pid: [0.2 + (0.45 * T) / τ, (τ * (0.4 * τ + 0.8 * T)) / (τ + 0.1 * T), (0.5 * τ * T) / (0.3 * τ + T)],
    },
  };
}

export function defines(method: TuningMethod, form: PidForm): boolean {
  return form !== 'p' || method === 'ziegler-nichols' || method === 'cohen-coon';
}

/** Whether a choice can end in gains that are applied. On a consumer, Ziegler-Nichols and Cohen-Coon's PI are unstable. */
export function canWork(plant: TunedPlant, method: TuningMethod, form: PidForm): boolean {
  if (!defines(method, form)) return false;
  if (plant === 'process') return method !== 'root-locus';
  return method !== 'ziegler-nichols' && !(method === 'cohen-coon' && form === 'pi');
}

export function gainsForProcess(rule: Rule, form: PidForm, { gain, delay, lag }: ProcessModel): Gains {
  const [loopGain, ti, td] = rulesFor(delay, lag)[rule][form]!;
  const kp = loopGain / gain;
  return { kp, ki: kp / ti, kd: kp * td };
}

/**
 * Gains in samples, as in the thesis, where a new prefetch has its full effect in the next sample. The thesis applies
 * Ziegler-Nichols without the factor T / τ, which is the same as T = τ.
 */
export function gainsByRule(rule: Rule, form: PidForm, gain: number): Gains {
  return gainsForProcess(rule, form, { gain, delay: 1, lag: rule === 'ziegler-nichols' ? 1 : 0.1 });
}

/**
 * For the model y(k + 1) = a·y(k) + b·u(k), the gains that give the closed loop the polynomial
 * z³ − 0.7z² + 0.063z + 0.11, with roots near 0.6e^(±0.6i) and −0.3. A PI places that pair alone: z² − 0.99z + 0.36.
 */
export function gainsByRootLocus(form: PidForm, a: number, b: number): Gains {
  const [z2, z1, z0] = form === 'pid' ? [-0.7, 0.063, 0.11] : [-0.99, 0.36, 0];
  const kd = z0 / b;
  const kp = (a - z1) / b - 2 * kd;
  return { kp, ki: (z2 + 1 + a) / b - kp - kd, kd };
}
