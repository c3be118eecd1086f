import { History } from '../../src/chart/history';
import { OTHER, pointsOf, type Point } from '../../src/chart/points';
import { isCommand, isReset, timeOf, type Message } from '../../src/messages';
import { brief, readNumber } from '../../src/values';
import { defineNode } from '../kit/define';
import { list, number } from '../kit/settings';
import { charts, serveCharts } from './routes';

export const chartNode = defineNode({
  type: 'headroom-chart',
  summary: "Draws a loop's messages, any other number, and score tables in the editor's Charts sidebar.",
  input: 'samples, decisions, numbers or score rows',
  outputs: [],
  settings: {
    properties: list({
      label: 'Properties',
      help: 'Message properties to draw, such as `consumer.backlog`, apart by commas.',
      placeholder: 'whatever the message holds',
    }),
    limit: number({
      label: 'History',
      help: 'Points kept for each line.',
      unit: 'points',
      default: 2000,
      integer: true,
      min: 10,
      max: 10_000,
      advanced: true,
    }),
  },
  setup: serveCharts,
  start({ properties, limit }, host) {
    const history = charts.get(host.id)?.history ?? new History();
    charts.set(host.id, { title: host.name || 'Chart', history });
    host.status.idle('waiting for data');

    const chosen = (msg: Message, time: number): Point[] => {
      const present = properties.filter((path) => host.property(msg, path) != null);
      if (!present.length) throw new Error(`the message has none of ${properties.join(', ')}`);
      return present.map((name) => {
        const value = readNumber(host.property(msg, name), `msg.${name}`);
        return { panel: OTHER, name, role: 'signal', time, value };
      });
    };

    return {
      input(msg) {
        if (isCommand(msg)) {
          if (!isReset(msg)) return;
          history.reset(msg);
          return host.status.idle('cleared');
        }
        if (Array.isArray(msg.payload)) {
          history.setTable(msg.payload);
          return host.status.ok(`table of ${msg.payload.length}`);
        }
        const time = timeOf(msg, Date.now());
        const points = properties.length ? chosen(msg, time) : pointsOf(msg, time);
        history.add(msg, time, points, limit);
        const [first] = points;
        if (first?.value != null) host.status.ok(() => `${first.name} ${brief(first.value!)}`);
      },
      close(removed) {
        if (removed) charts.delete(host.id);
      },
    };
  },
});
