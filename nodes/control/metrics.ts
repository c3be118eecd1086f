import type { Control } from '../../src/messages';
import type { Metric } from '../../src/runtime/metrics';

/** The metrics that every controller has. `last` is what it sent last. */
export function controllerMetrics(
  setpoint: number | undefined,
  last: { output?: number; measured?: Control['measured']; held?: string },
): Metric[] {
  return [
    { name: 'controller_setpoint', help: 'The target for the measured value.', value: setpoint },
    { name: 'controller_measured', help: 'The last measurement.', value: last.measured },
    { name: 'controller_output', help: 'The last output; for a consumer, its prefetch.', value: last.output },
    { name: 'controller_held', help: '1 while the output is kept from rising.', value: last.held ? 1 : 0 },
  ];
}
