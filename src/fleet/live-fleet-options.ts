import type { ControlLoopOptions } from './control-loop';
import type { SupervisorOptions } from './core/supervisor';
import type { BootAdvice } from './core/warning';
import type { Limits } from './limits';

export interface LiveFleetOptions
  extends
    Limits,
    Omit<ControlLoopOptions, 'jobReaders' | 'mayAct'>,
    BootAdvice,
    Omit<SupervisorOptions, 'traits' | 'limits' | 'shadow'> {
  autoStart: boolean;
}

/** `shadow`: every allocator is in a dry run. `unused`: no node refers to the fleet. */
export type Usage = 'active' | 'shadow' | 'unused';
