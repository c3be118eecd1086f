import type { Additions } from '../../src/chart/additions';
import { ChartLog } from '../../src/chart/chart-log';
import { additionsOf, chosenAdditionsOf } from '../../src/chart/points';
import { runNameOf } from '../../src/chart/run-list';
import { restoreChart, stateOf } from '../../src/chart/saved-chart';
import { alarmAdditionsOf, isAlarmEvent } from '../../src/chart/series-points';
import { readTable } from '../../src/chart/table';
import { isCommand, isOpeningPace, isReset, TopicClocks, type Message } from '../../src/messages';
import { brief, isRecord } from '../../src/values';
import { defineNode, type Behaviour, type Host } from '../kit/define';
import { endpoints } from '../kit/endpoints';
import { list, number, type Options } from '../kit/settings';
import { charts, serveCharts } from './routes';
import { keepSaved } from './saving';
import { readSetup } from './setup';

const settings = {
  properties: list({
    label: 'Properties',
    help: 'The message properties to draw, such as `consumer.backlog`, separated by commas. Each property has its own panel.',
    placeholder: 'automatic',
  }),
  limit: number({
    label: 'History',
    help: 'The number of points that each line keeps. When a line is full, its older parts keep only their lowest and highest points.',
    unit: 'points',
    default: 2000,
    integer: true,
    min: 10,
    max: 10_000,
    advanced: true,
  }),
};

export const chartNode = defineNode({
  type: 'headroom-chart',
  summary:
    "Draws sensors with their forecasts and alarms, a loop's messages, and score tables in the editor's Headroom sidebar.",
  input: 'samples, forecasts, alarms, decisions or score rows',
  outputs: [],
  settings,
  setup: serveCharts,
  start(options, host) {
    const carried = charts.get(host.id)?.log;
    return carried ? run(carried, options, host) : loadLog(host).then((log) => run(log, options, host));
  },
});

async function loadLog(host: Host): Promise<ChartLog> {
  const { red, id } = host;
  const setup = (): ReturnType<typeof readSetup> => readSetup({ red, id });
  return (await host.memory().load((saved) => restoreChart(saved, setup))) ?? new ChartLog(setup);
}

function run(log: ChartLog, { properties, limit }: Options<typeof settings>, host: Host): Behaviour {
  const { status } = host;
  log.runs.checkSetup();
  const saver = keepSaved(host.memory(), log, () => stateOf(log));
  const clear = (name?: string): Promise<void> => {
    log.clear(name);
    status.idle('cleared');
    return saver.save();
  };
  const clearWithScores = (): Promise<unknown> => {
    const clearScores = endpoints.get(log.table.layout.source ?? '')?.actions.get('clear-scores');
    return Promise.all([clearScores?.({}), clear()]);
  };
  charts.set(host.id, { title: host.name || 'Chart', log, clear: clearWithScores });
  status.idle('waiting for data');

  const clocks = new TopicClocks();
  const stampOf = (msg: Message): number | undefined =>
    msg.timestamp == null ? undefined : clocks.timeOf(msg, Date.now());
  const read = (msg: Message): Additions => {
    const [now, stamp] = [Date.now(), stampOf(msg)];
    const chosen = properties.map((path): [string, unknown] => [path, host.property(msg, path)]);
    return chosen.length ? chosenAdditionsOf(msg, now, chosen, stamp) : additionsOf(msg, now, stamp);
  };

  return {
    input(msg) {
      if (isAlarmEvent(msg)) {
        const additions = alarmAdditionsOf(msg, stampOf(msg));
        return additions && log.add({ run: msg.run, timestamp: msg.timestamp }, additions, limit, Date.now());
      }
      if (isOpeningPace(msg) && !isReset(msg)) return;
      if (isCommand(msg) && !isRecord(msg.decision)) {
        // The reset that a schedule sends before a run is meant for the controller.
        return isReset(msg) && msg.first !== true ? void clear(runNameOf(msg)) : undefined;
      }
      if (Array.isArray(msg.payload) && !isRecord(msg.forecast)) {
        log.setTable(readTable(msg.payload, msg));
        if (log.table.layout.source) void saver.save();
        return status.ok(`table of ${msg.payload.length}`);
      }

      const additions = read(msg);
      log.add(msg, additions, limit, Date.now());
      if (msg.complete === true && msg.run != null) void saver.save();

      const shown = additions.points.find(({ role, value }) => role !== 'guide' && value !== null);
      if (shown) status.ok(() => `${shown.name} ${brief(shown.value!)}`);
    },
    close(removed) {
      if (removed) charts.delete(host.id);
      return saver.close();
    },
  };
}
