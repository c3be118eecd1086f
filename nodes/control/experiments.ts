/** The way back from a controller to the tuner before it, against the direction of the wire. */
import type { ControllerInput } from '../../src/control/input';

export interface Experiment {
  /** The controller watches the sensor from now on. `onEnd` tells it when it is in charge again. */
  watch(onEnd: () => void): void;
  /** The controller has got this command, which may end the experiment. */
  hear(command: ControllerInput): void;
  /** Ends the experiment. With `keepOutput` the tuner sends nothing, because the controller sets the output. */
  end(cause: string, keepOutput?: boolean): void;
}

/** The running experiments, by the id of their tuner. */
export const experiments = new Map<string, Experiment>();
