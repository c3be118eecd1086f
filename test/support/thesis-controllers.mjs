// The 21 controller and tuning pairs of the prefetch thesis, as node settings.

/** The gains of the recorded runs. */
export const THESIS_GAINS = {
  amigo: { kp: 5.074845338e-5, ki: 1.06783204e-4, kd: 6.343556673e-6 },
  'cohen-coon': { kp: 7.829761379e-5, ki: 7.412174105e-5, kd: 9.989695552e-6 },
  'root-locus': { kp: -8.157596088e-5, ki: 8.493198021e-4, kd: 1.975162331e-4 },
  'ziegler-nichols': { kp: 2.485638533e-4, ki: 1.242819266e-4, kd: 1.242819266e-4 },
};

/** Run name → node, for these gains by tuning method. `scale` is the plant's speed against the thesis's. */
export function thesisControllers(gains = THESIS_GAINS, scale = 1) {
  const node = (name, settings) => ({
    type: `headroom-${name}`,
    ...{ min: 1, max: 10, initial: 0, rounding: 'down', ...settings },
  });
  const pairs = {
    onoff: node('onoff'),
    'onoff-deadzone': node('onoff-deadzone', { band: 500 * scale }),
    'onoff-hysteresis': node('onoff-hysteresis', { band: 500 * scale }),
    astar: node('astar'),
    hpa: node('hpa', { initial: 1, rounding: 'nearest' }),
  };
  for (const [method, { kp, ki, kd }] of Object.entries(gains)) {
    const tuned = { kp, ki, kd, antiWindup: false };
    pairs[`pid.${method}`] = node('pid', tuned);
    pairs[`pid-deadzone.${method}`] = node('pid-deadzone', { ...tuned, band: 1000 * scale });
    pairs[`pid-error-square.${method}`] = node('pid-error-square', tuned);
    // The recorded runs used e₁ in place of e₂, which moves the derivative gain into the proportional one.
    pairs[`pid-incremental.${method}`] = node('pid-incremental', { kp: kp + kd, ki, kd: 0 });
  }
  return pairs;
}
