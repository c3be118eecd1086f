/** The adapter that makes a node's input handler of a scaling policy. */
import { isCommand, isReset, timeOf } from '../../src/messages';
import { readSample, type Policy } from '../../src/scaling/sample';
import type { Behaviour, Host } from '../kit/define';

export interface Policies {
  current(): Policy;
  /** Forgets all that it has seen. */
  reset(): void;
}

export function decideWith(policies: Policies, { status }: Host): Required<Behaviour>['input'] {
  status.idle('waiting for a sample');
  return (msg, send) => {
    const sample = isCommand(msg) ? undefined : readSample(msg, timeOf(msg, Date.now()));
    if (isReset(msg)) policies.reset();
    if (!sample) return void (isReset(msg) && status.idle('reset'));
    const { count, decision } = policies.current().decide(sample, msg);
    status.ok(() => (decision.action === 'none' ? `keep ${count}` : `to ${count}: ${decision.reason}`));
    send(Object.assign(msg, { payload: count, decision }));
  };
}
