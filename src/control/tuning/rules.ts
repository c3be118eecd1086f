/**
 * Tuning rules for a plant of gain K, delay τ and lag T, in samples. Each gives kp, and the integral and derivative
 * times; ki = kp / ti and kd = kp · td. They assume one gain, so on a plant that flattens they suit its steepest part.
 */
import type { Gains } from '../law';

export type Form = 'p' | 'pi' | 'pid';
export type Rule = 'ziegler-nichols' | 'cohen-coon' | 'amigo';
export type Method = Rule | 'root-locus';

/** As the thesis takes them: a new prefetch shows in full in the next sample. */
const τ = 1;
const T = 0.1;
const θ = τ / (τ + T);

/** K × kp, ti and td. Ziegler-Nichols is as the thesis applies it, without the textbook's factor T / τ. */
const RULES: Record<Rule, Partial<Record<Form, [number, number, number]>>> = {
  'ziegler-nichols': { p: [1, Infinity, 0], pi: [0.9, 3 * τ, 0], pid: [1.2, 2 * τ, τ / 2] },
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

export function defines(method: Method, form: Form): boolean {
  return method === 'root-locus' ? form !== 'p' : form in RULES[method];
}

export function gainsByRule(rule: Rule, form: Form, K: number): Gains {
  const [gain, ti, td] = RULES[rule][form]!;
  const kp = gain / K;
  return { kp, ki: kp / ti, kd: kp * td };
}

/**
 * For the model y(k + 1) = a·y(k) + b·u(k), the gains that give the closed loop the polynomial
 * z³ − 0.7z² + 0.063z + 0.11, with roots near 0.6e^(±0.6i) and −0.3. A PI places that pair alone: z² − 0.99z + 0.36.
 */
export function gainsByRootLocus(form: Form, a: number, b: number): Gains {
  const [z2, z1, z0] = form === 'pid' ? [-0.7, 0.063, 0.11] : [-0.99, 0.36, 0];
  const kd = z0 / b;
  const kp = (a - z1) / b - 2 * kd;
  return { kp, ki: (z2 + 1 + a) / b - kp - kd, kd };
}
