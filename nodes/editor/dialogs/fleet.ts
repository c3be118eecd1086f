import { shorten } from '../../../src/values';
import { extend } from '../extensions';

const MAX_LABEL_LENGTH = 40;

extend('headroom-fleet', {
  /** Fleets without a name are told apart by what they run. */
  label({ provider, service = 'command', command, image, deployment, group }) {
    const byProvider: Record<string, unknown> = {
      process: service === 'command' ? command : service,
      docker: image,
      kubernetes: deployment,
      aws: group,
    };
    const runs = byProvider[provider as string];
    return runs && typeof runs === 'string' ? `fleet: ${shorten(runs, MAX_LABEL_LENGTH)}` : undefined;
  },
});
