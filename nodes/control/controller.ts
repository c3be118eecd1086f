/** The adapter that makes a node of a control law. */
import { readInput } from '../../src/control/input';
import type { Law } from '../../src/control/law';
import { Loop, type LoopOptions } from '../../src/control/loop';
import type { Control } from '../../src/messages';
import { brief } from '../../src/values';
import { defineNode, type Behaviour, type FlowNode, type Host } from '../kit/define';
import { choice, number, type Options, type Settings } from '../kit/settings';

const NO_GAINS = "no gains: enter Kp, Ki or Kd, or wire a tuner's second output here";

const setpoint = number({
  label: 'Setpoint',
  help: 'The value to hold the measurement at: messages per second, for a consumer.',
  placeholder: 'from msg.setpoint',
});

const outputSettings = {
  min: number({ label: 'Min output', help: 'The lowest output. A consumer is never sent less than 1.', default: 1 }),
  max: number({ label: 'Max output', help: 'The highest output.', default: 10, min: 'min' }),
  rounding: choice({
    label: 'Rounding',
    help: 'Applies to what is sent; the controller keeps the fraction.',
    choices: { nearest: 'To the nearest whole number', down: 'Down', up: 'Up', none: 'None' },
    default: 'nearest',
  }),
  initial: number({
    label: 'Initial output',
    help: 'The output taken to be in force before the first sample, and after a reset.',
    placeholder: "the sample's prefetch, else Min output",
    advanced: true,
  }),
};

interface Controller<S extends Settings> {
  /** The type without `headroom-`, and the name of the help text. */
  name: string;
  summary: string;
  settings: S;
  law(options: Options<S>): Law;
}

export function defineController<S extends Settings>(controller: Controller<S>): FlowNode {
  return defineNode<Settings>({
    type: `headroom-${controller.name}`,
    summary: controller.summary,
    help: ['controller', controller.name, ...('kp' in controller.settings ? ['gains'] : [])],
    input: 'measurement',
    outputs: ['next prefetch'],
    settings: { setpoint, ...controller.settings, ...outputSettings },
    start(checked, host) {
      const options = checked as Options<S> & LoopOptions;
      return run(new Loop(controller.law(options), options), host);
    },
  });
}

export function progress({ measured, setpoint }: Control, output: number): string {
  return `${brief(measured)} of ${brief(setpoint)} → ${brief(output)}`;
}

export function readiness(setpoint: number | undefined): string {
  return setpoint === undefined ? 'waiting for a setpoint' : `setpoint ${brief(setpoint)}, waiting for a sample`;
}

function run(loop: Loop, host: Host): Behaviour {
  const { status } = host;
  const showReadiness = (): void => status.waiting(loop.untuned ? NO_GAINS : readiness(loop.setpoint));
  let warned = false;
  showReadiness();
  return {
    input(msg, send) {
      const action = loop.take(readInput(msg));
      if (!action) return showReadiness();
      const { output, control, held } = action;
      if (loop.untuned) {
        if (!warned) host.warn(NO_GAINS);
        warned = true;
        showReadiness();
      } else if (held) status.waiting(() => `holding ${brief(output)}: ${held}`);
      else status.ok(() => progress(control, output));
      send(Object.assign(msg, { payload: output, control }));
    },
  };
}
