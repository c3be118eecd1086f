import { LiveFleet } from '../../src/fleet/live-fleet';
import { FlowProvider, OPERATIONS } from '../../src/fleet/providers/flow';
import { isCommand } from '../../src/messages';
import { defineNode } from '../kit/define';
import { config } from '../kit/settings';
import { fleet } from './fleet';

export const provider = defineNode({
  type: 'headroom-provider',
  summary: "Lets a flow do a fleet's work, for any cloud or hypervisor that has an API or a command line.",
  input: 'replies',
  outputs: [...OPERATIONS],
  settings: {
    fleet: config(fleet, { label: 'Fleet', help: 'A fleet whose provider is My own flow.', required: true }),
  },
  start({ fleet: { fleet } }, host) {
    const provider = fleet instanceof LiveFleet ? fleet.provider : undefined;
    if (!(provider instanceof FlowProvider)) throw new Error("The fleet's provider must be My own flow");
    host.status.idle('no request yet');
    const disconnect = provider.connect((operation, msg) => {
      host.status.waiting(`waiting for the reply to ${operation}`);
      host.send(OPERATIONS.map((output) => (output === operation ? msg : null)));
    });
    return {
      input(msg) {
        if (msg.provider === undefined && isCommand(msg)) return;
        if (provider.reply(msg)) host.status.ok('answered');
      },
      close: disconnect,
    };
  },
});
