/** Gives a node that resizes a fleet its decision history, which the sidebar reads. It takes the node's memory. */
import { DecisionHistory, MAX_DECISIONS, type CountChange } from '../../src/fleet/decision-history';
import type { DecisionPage } from '../../src/chart/types';
import type { Message } from '../../src/messages';
import { parseNumber } from '../../src/values';
import type { Host } from '../kit/define';
import { keepSaved } from '../chart/saving';

export interface DecisionRecorder {
  /** `msg` asked for the change, and gives the time and the readings. */
  record(msg: Message, change: CountChange): void;
  close(): Promise<void>;
}

export async function keepDecisions(host: Host): Promise<DecisionRecorder> {
  const memory = host.memory();
  const history = (await memory.load((saved) => DecisionHistory.restore(saved))) ?? new DecisionHistory();
  const saver = keepSaved(memory, history, () => history.state());

  host.query('decisions', ({ limit }): DecisionPage => ({
    count: history.count,
    decisions: history.latest(parseNumber(limit) ?? MAX_DECISIONS),
  }));
  host.action('clear-decisions', () => {
    history.clear();
    return saver.save();
  });
  return { record: (msg, change) => history.add(msg, change, Date.now()), close: saver.close };
}
