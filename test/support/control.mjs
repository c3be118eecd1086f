// Runs a controller without Node-RED, on a clock in seconds that the test gives.
import { Controller } from '#src/control/controller';
import { readSensorInput } from '#src/control/input';

export const controllerOf = (law, options, seconds = 0, saved = undefined) =>
  new Controller(law, { stallTime: 1800, stopOnStall: false, ...options }, 1000 * seconds, saved);

export const actionsOf = (controller, msg, seconds = 0) =>
  controller.take(readSensorInput(msg), 1000 * seconds, 1000 * seconds);

export const answerOf = (controller, msg, seconds) => actionsOf(controller, msg, seconds).at(-1);

/** The state as it comes back from a file. */
export const savedOf = (controller, continued) => ({
  state: JSON.parse(JSON.stringify({ ...controller.state, entries: [...controller.state.entries] })),
  continued,
});
