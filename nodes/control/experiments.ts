/** Lets a controller call the tuner before it. A message cannot do this, because the wire goes the other way. */
import type { ControllerInput } from '../../src/control/input';

export interface Experiment {
  /** Tells the tuner that the controller now checks the sensor. `onEnd` is called when the experiment ends. */
  watch(onEnd: () => void): void;
  /** Passes on a command that the controller has received. The command may end the experiment. */
  onCommand(command: ControllerInput): void;
  /** Ends the experiment. With `keepOutput` the tuner sends nothing, because the controller sets the output. */
  end(cause: string, keepOutput?: boolean): void;
}

/** The running experiments, by the id of their tuner. */
export const experiments = new Map<string, Experiment>();
