import type { Setup } from '../../src/chart/labels';
import { runNameOf } from '../../src/chart/run-list';
import { Scoreboard } from '../../src/lab/scoreboard';
import { isCommand, isOpeningPace, isReset, TopicClocks, type Message } from '../../src/messages';
import { isClock, isRecord } from '../../src/values';
import { keepSaved } from '../chart/saving';
import { readSetup } from '../chart/setup';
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
      help: 'For a fleet, time with the CPU above this level counts as saturation.',
      unit: '% CPU',
      default: 80,
      min: 0,
    }),
    band: number({
      label: 'Settled within',
      help: 'For a controller, a value this near to the setpoint counts as settled.',
      unit: '%',
      default: 10,
      min: 0,
    }),
    shortfallCost: number({
      label: 'Shortfall cost',
      help: 'In the `cost` column, missing capacity costs this many times as much as idle capacity.',
      unit: '×',
      default: 20,
      min: 0,
      advanced: true,
    }),
    skip: number({
      ...samples,
      label: 'Leave out first',
      help: 'This many samples at the start of each run are not scored.',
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
      help: 'Reference values, by run and column. Each is added to its row, in a column whose name begins with "paper".',
      placeholder: '{"HPA": {"rmse": 1767.5}}',
      advanced: true,
    }),
  },
  async start(options, host) {
    const { status } = host;
    const memory = host.memory();
    const setup = (): Setup => readSetup(host);
    const clocks = new TopicClocks();
    const board =
      (await memory.load((saved) => Scoreboard.restore(saved, options, setup))) ?? new Scoreboard(options, setup);
    const saver = keepSaved(memory, board, () => board.state());

    const clear = (name?: string): Promise<void> => {
      board.clear(name);
      status.idle('reset');
      return saver.save();
    };
    const report = (): Message => {
      const rows = board.rows();
      status.idle(rows.length ? `${rows.length} run${rows.length === 1 ? '' : 's'} scored` : 'waiting for a sample');
      return { payload: rows, table: { ...board.layoutOf(rows), source: host.id } };
    };
    host.action('clear-scores', () => clear());
    report();

    return {
      input(msg, send) {
        if (isOpeningPace(msg) && !isReset(msg)) return;
        // A controller's safe output is not based on a measurement, so there is nothing to score.
        if (isRecord(msg.control) && msg.control.measured === null) return;
        if (isCommand(msg)) {
          // The reset that a schedule sends before a run is meant for the controller.
          return isReset(msg) && msg.first !== true ? void clear(runNameOf(msg)) : undefined;
        }
        if (msg.payload === 'report' || msg.payload === 'stop' || isClock(msg.payload)) {
          return send(Object.assign(msg, report()));
        }
        const seen = board.add(msg, clocks.timeOf(msg, Date.now()));
        if (msg.complete !== true) {
          return status.ok(() => `${runNameOf(msg) ?? 'run'}: ${seen ? `${seen} samples` : 'warming up'}`);
        }
        void saver.save();
        send({ ...report(), topic: msg.topic, run: msg.run });
      },
      close: saver.close,
    };
  },
});
