import { inBand, type Law } from './law';

/**
 *     u = max if e > 0, else min
 *
 * It needs no tuning and reacts in one sample, but it never settles. Only the mean measurement is near the setpoint.
 */
export const onOff: Law = ({ error, min, max }) => (error > 0 ? max : min);

/**
 *     u = min if |e| < band, else as On/Off
 *
 * A plant that needs power to stay at the setpoint, as a consumer does, leaves the band again at once.
 */
export function onOffDeadzone(band?: number): Law {
  return (input, memory) => (inBand(input, band) ? input.min : onOff(input, memory));
}

/**
 *     u = u₁ if |e| < band, else as On/Off
 *
 * A thermostat: it switches less often than On/Off, unless the plant crosses the whole band within one sample.
 */
export function onOffHysteresis(band?: number): Law {
  return (input, memory) => (inBand(input, band) ? input.previous : onOff(input, memory));
}
