import { AlarmList, type Clock, type TopicEvent } from '../../src/alarm/alarm-list';
import { limitsByTopic } from '../../src/alarm/limits';
import { Monitor, topicEntrySchema } from '../../src/alarm/monitor';
import { isReset, type Message } from '../../src/messages';
import { readSelection, readShelveSeconds } from '../../src/messages/alarm';
import { parseInSlices } from '../../src/runtime/parse-in-slices';
import { inSlices } from '../../src/runtime/slices';
import { parseNumber } from '../../src/values';
import { isOnlyCommand, SeriesMemory } from '../forecast/series';
import { defineNode } from '../kit/define';
import { samplesIn } from './input';
import { metricsOf, overviewOf, showStatus } from './report';
import { loadList, saveList } from './saved';
import { EventSender } from './sender';
import { alarmSettings } from './settings';

/** How often the node checks for silence. The list is also sent and saved at most this often. */
const TICK_MS = 250;
/** About how many numbers are saved for a topic. Large state is saved less often. */
const VALUES_PER_TOPIC = 400;

const readClock = (): Clock => ({ time: Date.now(), now: performance.now() });

export const alarm = defineNode({
  type: 'headroom-alarm',
  summary: 'Raises one alarm for each incident of a sensor: high, low, forecast to cross, unusual, silent or stuck.',
  input: 'a sample, a forecast, or a command',
  outputs: ['each event, in msg.alarm', 'the current alarms, as rows'],
  settings: alarmSettings,

  async start(options, host) {
    const { property } = options;
    const limitsOf = limitsByTopic(options, options.limits);
    const [learned, listMemory] = [new SeriesMemory(host, options), host.memory(options.store, 'alarms')];
    const events: TopicEvent[] = [];
    const list = new AlarmList((event) => events.push(event), await loadList(listMemory, property), readClock());
    const monitor = new Monitor(list, limitsOf);
    const saved = await learned.load((entries) => parseInSlices(topicEntrySchema, entries));
    for await (const entry of inSlices(saved ?? [])) monitor.restore(entry, performance.now());
    const stopSaving = learned.keepSaving(
      () => monitor.entries(),
      () => VALUES_PER_TOPIC * monitor.topicCount,
    );

    const sender = new EventSender(host);
    let rows = list.rows();
    let hasPublished = false;
    let [sentRevision, savedRevision] = [rows.length ? -1 : list.revision, list.revision];
    const show = (): void => showStatus(host.status, rows, monitor.topicCount);
    const save = (): void => {
      if (savedRevision !== list.revision) void saveList(listMemory, property, list);
      savedRevision = list.revision;
    };

    /** Runs `work`, and sends the events that it caused. */
    const announce = (work: (clock: Clock) => void, cause?: Message): void => {
      try {
        work(readClock());
      } finally {
        sender.send(events.splice(0), cause);
        publish();
      }
    };
    const publish = (): void => {
      if (hasPublished || sentRevision === list.revision) return;
      [hasPublished, sentRevision, rows] = [true, list.revision, list.rows()];
      save();
      show();
      host.send([null, { payload: rows.map((row) => ({ ...row })) }]);
    };
    const timer = setInterval(() => {
      hasPublished = false;
      announce((clock) => monitor.wait(clock));
    }, TICK_MS);

    const acknowledge = (msg: Message, clock: Clock): void =>
      list.acknowledge(monitor.withFields(readSelection(msg)), clock);
    const shelve = (msg: Message, clock: Clock): void =>
      list.shelve(monitor.withFields(readSelection(msg)), readShelveSeconds(msg.shelve), clock);
    const reset = (msg: Message, clock: Clock): void => {
      monitor.forget(readSelection({ topic: msg.topic }).topic, clock);
      learned.changed = true;
    };
    const receive = (msg: Message, clock: Clock): void => {
      // An inject node sends an empty topic unless it is told otherwise.
      const command = msg.topic === '' && msg.kind == null ? { ...msg, topic: undefined } : msg;
      if (msg.shelve != null) return shelve(command, clock);
      if (msg.acknowledge) return acknowledge(command, clock);
      const raw = host.property(msg, property);
      const samples = isOnlyCommand(msg, raw, clock.time) ? [] : samplesIn(msg, raw, property, clock.time);
      if (isReset(msg)) reset(command, clock);
      for (const sample of samples) monitor.observe(sample.topic, sample, clock.now);
      learned.changed ||= samples.length > 0;
    };

    for (const [name, act] of Object.entries({ acknowledge, shelve, reset })) {
      host.action(`${name}-alarm`, (argument) => announce((clock) => act(argument, clock)));
    }
    host.query('alarms', ({ history }) => overviewOf(list, list.rows(), parseNumber(history) ?? Infinity));
    host.metrics(() => metricsOf(list, list.rows(), monitor.topicCount));
    show();

    return {
      input(msg) {
        announce((clock) => receive(msg, clock), msg);
        show();
      },
      async close() {
        clearInterval(timer);
        sender.close();
        save();
        await stopSaving();
      },
    };
  },
});
