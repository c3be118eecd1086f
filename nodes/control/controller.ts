/** Makes a node from a control law. */
import type { ControllerOptions } from '../../src/control/controller';
import type { Law } from '../../src/control/law';
import { defineNode, type FlowNode } from '../kit/define';
import type { Options, Settings } from '../kit/settings';
import { runController } from './controller-run';
import { outputSettings, safetySettings, setpoint } from './controller-settings';

interface ControllerKind<S extends Settings> {
  /** The type without `headroom-`, and the name of the help text. */
  name: string;
  summary: string;
  settings: S;
  /** A node from the palette starts with the range of a prefetch, instead of 0 to 100. */
  forConsumer?: boolean;
  law(options: Options<S>): Law;
}

export function defineController<S extends Settings>(kind: ControllerKind<S>): FlowNode {
  return defineNode<Settings>({
    type: `headroom-${kind.name}`,
    summary: kind.summary,
    help: ['controller', kind.name, ...('kp' in kind.settings ? ['gains'] : [])],
    input: 'measurement',
    outputs: ['next output'],
    settings: { setpoint, ...kind.settings, ...outputSettings(!kind.forConsumer), ...safetySettings },
    start(checked, host) {
      const options = checked as Options<S> & ControllerOptions;
      return runController(kind.law(options), options, host);
    },
  });
}
