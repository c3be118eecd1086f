/** The adapter that makes a node of a control law. */
import { readInput } from '../../src/control/input';
import type { Gains, Law } from '../../src/control/law';
import { Loop, type LoopOptions, type LoopOutput } from '../../src/control/loop';
import type { Control } from '../../src/messages';
import { SilenceWatch } from '../../src/runtime/silence';
import { brief, briefSeconds } from '../../src/values';
import { defineNode, type Behaviour, type FlowNode, type Host } from '../kit/define';
import { choice, number, type Options, type Settings } from '../kit/settings';
import { rememberLoop } from './loop-memory';
import { controllerMetrics } from './metrics';
import { sampleTime } from './sample-time';

const NO_GAINS = "no gains: enter Kp, Ki or Kd, or wire a tuner's second output here";

const setpoint = number({
  label: 'Setpoint',
  help: 'The value to hold the measurement at: messages per second, for a consumer.',
  placeholder: 'from msg.setpoint',
});

/** A PID that is dragged in gets the range of a real plant, `onProcess`. */
function outputSettings(onProcess: boolean): Settings {
  return {
    min: number({
      label: 'Min output',
      help: 'The lowest output. A consumer is never sent less than 1.',
      default: 1,
      initial: onProcess ? 0 : undefined,
    }),
    max: number({
      label: 'Max output',
      help: 'The highest output.',
      default: 10,
      initial: onProcess ? 100 : undefined,
      min: 'min',
    }),
    rounding: choice({
      label: 'Rounding',
      help: 'Applies to what is sent; the controller keeps the fraction.',
      choices: { nearest: 'To the nearest whole number', down: 'Down', up: 'Up', none: 'None' },
      default: 'nearest',
      initial: onProcess ? 'none' : undefined,
    }),
    manualOutput: number({
      label: 'Manual output',
      help: 'The output in manual mode, which `enable` 0 begins.',
      placeholder: '0, within the limits',
      advanced: true,
    }),
    initial: number({
      label: 'Initial output',
      help: 'The output taken to be in force before the very first sample, and after a reset.',
      placeholder: "the sample's prefetch, else Min output",
      advanced: true,
    }),
  };
}

interface Controller<S extends Settings> {
  /** The type without `headroom-`, and the name of the help text. */
  name: string;
  summary: string;
  settings: S;
  law(options: Options<S>): Law;
}

export function defineController<S extends Settings>(controller: Controller<S>): FlowNode {
  const isPid = 'kp' in controller.settings;
  return defineNode<Settings>({
    type: `headroom-${controller.name}`,
    summary: controller.summary,
    help: ['controller', controller.name, ...(isPid ? ['gains'] : [])],
    input: 'measurement',
    outputs: ['next output'],
    settings: { setpoint, ...controller.settings, ...outputSettings(isPid) },
    start(checked, host) {
      const options = checked as Options<S> & LoopOptions;
      return run(new Loop(controller.law(options), options), options, host);
    },
  });
}

export function progress({ measured, setpoint }: Control, output: number): string {
  return `${brief(measured)} of ${brief(setpoint)} → ${brief(output)}`;
}

export function readiness(setpoint: number | undefined): string {
  return setpoint === undefined ? 'waiting for a setpoint' : `setpoint ${brief(setpoint)}, waiting for a sample`;
}

export function noSample(seconds: number): string {
  return `check the sensor: no sample for ${briefSeconds(seconds)}`;
}

export function describeGains({ kp, ki, kd }: Gains): string {
  return `kp ${brief(kp)}, ki ${brief(ki)}, kd ${brief(kd)}`;
}

async function run(loop: Loop, options: LoopOptions, host: Host): Promise<Behaviour> {
  const { status } = host;
  const memory = await rememberLoop(loop, options, host);
  let last: LoopOutput | undefined;
  let warned = false;

  const show = (result?: LoopOutput): void => {
    if (loop.manual) status.waiting(`manual${last ? ` at ${brief(last.output)}` : ''}: send enable 1 to resume`);
    else if (loop.untuned) status.waiting(NO_GAINS);
    else if (!result?.control) status.waiting(readiness(loop.setpoint));
    else if (result.held) status.waiting(`holding ${brief(result.output)}: ${result.held}`);
    else status.ok(() => progress(result.control!, result.output));
  };
  show();
  const silence = new SilenceWatch((seconds) => {
    if (!loop.manual) status.waiting(`${noSample(seconds)}, so the output stays at ${brief(last!.output)}`);
  });
  host.metrics(() => [
    ...controllerMetrics(loop.setpoint, { ...last, measured: last?.control?.measured }),
    { name: 'controller_manual', help: '1 in manual mode.', value: Number(loop.manual) },
  ]);

  return {
    input(msg, send) {
      const input = readInput(msg);
      const wasManual = loop.manual;
      const result = loop.take(input, options.timeBase === 'seconds' ? sampleTime(msg) : undefined);
      // What rides on every measurement would wear out a memory card, and is saved by the minute.
      if (loop.manual !== wasManual || !input.measurement) void memory.save();
      if (input.measurement) silence.heard();
      last = result ?? last;
      show(result);
      if (!result) return;
      if (loop.untuned && !loop.manual && !warned) {
        host.warn(NO_GAINS);
        warned = true;
      }
      // A command's topic would make the output a command to the next node.
      const { output, control } = result;
      send(input.measurement ? Object.assign(msg, { payload: output, control }) : { payload: output });
    },
    close() {
      silence.stop();
      return memory.close();
    },
  };
}
