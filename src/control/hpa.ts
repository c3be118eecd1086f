import type { Law } from './law';

/**
 * The rule of Kubernetes' Horizontal Pod Autoscaler:
 *
 *     u = u₁ × r / y
 *
 * It needs no gains. It reaches the setpoint in one step if the measurement is proportional to the output. It is slow on a
 * plant that saturates, and it does not filter noise. A ratio cannot leave zero. So a measurement of zero or less doubles
 * the output, and an output of zero or less starts again from 1.
 */
export const hpa: Law = ({ applied, setpoint, measured, error }) => {
  if (applied <= 0) return error > 0 ? 1 : applied;
  if (measured <= 0) return error > 0 ? 2 * applied : applied;
  return (applied * setpoint) / measured;
};
