// Made-up sensors, seeded: each gives the value for step 0, 1, 2 and so on, in that order.
export function randomOf(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  const uniform = () => {
    state = (state + 0x6d2b79f5) | 0;
    const mixed = Math.imul(state ^ (state >>> 15), state | 1);
    const more = mixed ^ (mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61));
    return (((more ^ (more >>> 14)) >>> 0) + 0.5) / 2 ** 32;
  };
  return { uniform, normal: () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform()) };
}

export const wave = (step, period) => Math.sin((2 * Math.PI * step) / period);

/** Name → a function from a source of randomness to a sensor. Those with a cycle have a day of `day` steps. */
export const sensors = {
  noise:
    ({ normal }) =>
    () =>
      20 + normal(),
  'random walk':
    ({ normal }, day, level = 100) =>
    () =>
      (level += normal()),
  'slow drift':
    ({ normal }, day, level = 0) =>
    () =>
      20 + (level = 0.97 * level + 0.3 * normal()) + 0.2 * normal(),
  room:
    ({ normal }, day, weather = 0) =>
    (step) =>
      20 + 3 * wave(step, day) + (weather = 0.95 * weather + 0.1 * normal()) + 0.2 * normal(),
  office:
    ({ normal }, day) =>
    (step) => {
      const open = Math.floor(step / day) % 7 < 5 && step % day >= day / 3 && step % day < (3 * day) / 4;
      return (open ? 40 : 10) * (1 + 0.08 * normal());
    },
  solar:
    ({ uniform, normal }, day, sky = 1) =>
    (step) => {
      if (step % day === 0) sky = 0.4 + 0.6 * uniform();
      return Math.max(0, 500 * sky * wave(step, day) * (1 + 0.1 * normal()));
    },
  compressor:
    ({ normal }) =>
    (step) =>
      4 + 2 * ((step / 37.3) % 1) + 0.05 * normal(),
  tank:
    ({ uniform, normal }, day, level = 90, refillAt = 10) =>
    () => {
      if ((level -= 0.4) < refillAt) [level, refillAt] = [80 + 20 * uniform(), 5 + 30 * uniform()];
      return level + 0.3 * normal();
    },
  counter:
    ({ uniform }, day, total = 3e12) =>
    (step) =>
      (total += Math.round(1e6 * (1.5 + wave(step, day)) * (0.5 + uniform()))),
  'on/off':
    ({ uniform }, day, on = 0) =>
    () =>
      (on = uniform() < 0.03 ? 1 - on : on),
  bursts:
    ({ normal }) =>
    () =>
      Math.exp(2 + normal()),
};

export function seriesOf(name, length, { seed = 1, day = 24 } = {}) {
  const sensor = sensors[name](randomOf(seed), day);
  return Array.from({ length }, (_, step) => sensor(step));
}

/** Hourly heat demand, which falls by 2 for each degree outdoors. */
export function heatDemand(length, seed) {
  const { normal } = randomOf(seed);
  let [weather, rest] = [0, 0];
  const outdoor = Array.from({ length }, (_, step) => 5 + 4 * wave(step, 24) + (weather = 0.95 * weather + normal()));
  return { outdoor, demand: outdoor.map((value) => 60 - 2 * value + (rest = 0.6 * rest + 0.3 * normal())) };
}
