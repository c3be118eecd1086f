import { Scoreboard } from '../../src/lab/scoreboard';
import { isCommand, isReset, timeOf } from '../../src/messages';
import { isClock } from '../../src/values';
import { defineNode } from '../kit/define';
import { number, object } from '../kit/settings';

const samples = { unit: 'samples', integer: true, advanced: true };

export const scoreNode = defineNode({
  type: 'headroom-score',
  summary: "Scores runs of a scaling loop or a controller by the papers' measures.",
  input: "a fleet's samples or decisions, or a controller's output",
  outputs: ['rows, one for each run'],
  settings: {
    saturation: number({
      label: 'Saturated above',
      help: 'For a fleet: time above this counts as saturation.',
      unit: '% CPU',
      default: 80,
      min: 0,
    }),
    band: number({
      label: 'Settled within',
      help: 'For a controller: how near the setpoint counts as settled.',
      unit: '%',
      default: 10,
      min: 0,
    }),
    shortfallCost: number({
      label: 'Shortfall cost',
      help: 'In the `cost` column: what missing capacity costs, against idle capacity.',
      unit: '×',
      default: 20,
      min: 0,
      advanced: true,
    }),
    skip: number({
      ...samples,
      label: 'Leave out first',
      help: "A run's first samples that are not scored.",
      default: 0,
      min: 0,
    }),
    limit: number({
      ...samples,
      label: 'Score only',
      help: 'How many samples of a run are scored.',
      placeholder: 'all',
      min: 1,
    }),
    reference: object({
      label: 'Compare with',
      help: 'Values by run and column. Each shows beside ours, in a column that begins with "paper".',
      placeholder: '{"HPA": {"rmse": 1767.5}}',
      advanced: true,
    }),
  },
  start(options, { status }) {
    const board = new Scoreboard(options);
    status.idle('waiting for a sample');
    return {
      input(msg, send) {
        if (isCommand(msg)) {
          if (!isReset(msg)) return;
          board.clear(msg.run);
          return status.idle('reset');
        }
        const asked = msg.payload === 'report' || isClock(msg.payload);
        const seen = asked ? 0 : board.add(msg, timeOf(msg, Date.now()));
        if (!asked && msg.complete !== true) return status.ok(() => `${(msg.run as string) ?? 'run'}: ${seen} samples`);
        const rows = board.rows();
        status.idle(`${rows.length} run${rows.length === 1 ? '' : 's'} scored`);
        send(asked ? Object.assign(msg, { payload: rows }) : { payload: rows, topic: msg.topic, run: msg.run });
      },
    };
  },
});
