import * as v from 'valibot';
import { Relay, type RelayInput, type SwitchAction } from '../../src/control/relay';
import { isReset, type Message } from '../../src/messages';
import { readName } from '../../src/messages/readings';
import { brief, isMeasurement, readNumber } from '../../src/values';
import { defineNode } from '../kit/define';
import { flowsStarted, LastMessages } from '../kit/lifecycle';
import type { Send } from '../kit/red';
import { number } from '../kit/settings';
import { about, topicOf } from './controller-status';
import { reportFault } from './report-fault';
import { isContinued, RunMemory, timeoutSchema } from './run-memory';
import { TopicTimers } from './topic-timers';

const stateSchema = v.object({
  version: v.literal(1),
  process: v.optional(v.string()),
  entries: v.array(
    v.object({
      topic: v.string(),
      level: v.number(),
      on: v.boolean(),
      switchedAt: v.optional(v.number()),
      validFor: v.optional(v.number()),
      failure: v.optional(v.string()),
      timeout: timeoutSchema,
    }),
  ),
});

export const relay = defineNode({
  type: 'headroom-relay',
  summary:
    'Switches a heater or valve on and off, so that it is on for the percentage of time that a controller asks for.',
  input: 'a level from 0 to 100',
  outputs: ['true or false'],
  settings: {
    cycle: number({
      label: 'Cycle',
      help: 'The length of one on period and one off period together. The relay also repeats its state at least this often.',
      unit: 's',
      default: 60,
      min: 0.05,
    }),
    minOn: number({
      label: 'Min on time',
      help: 'The relay stays on for at least this long.',
      unit: 's',
      default: 0,
      min: 0,
    }),
    minOff: number({
      label: 'Min off time',
      help: 'The relay stays off for at least this long.',
      unit: 's',
      default: 0,
      min: 0,
    }),
    inputTimeout: number({
      label: 'Input timeout',
      help: 'The relay goes off if no input arrives for this long.',
      unit: 's',
      placeholder: 'automatic',
      above: 0,
    }),
  },
  async start(options, host) {
    const saved = await host.memory().load((state) => v.parse(stateSchema, state));
    await flowsStarted();
    const relay = new Relay(
      options,
      performance.now(),
      saved && { state: saved.entries, continued: isContinued(saved) },
    );
    const memory = new RunMemory(
      host.memory(),
      () => ({ version: 1, entries: relay.stateAt(performance.now()) }),
      () => relay.topics.length,
    );
    const failed = new Set<string>();
    const messageOf = ({ topic, on }: SwitchAction): Message => ({ ...topicOf(topic), payload: on });

    const perform = (actions: SwitchAction[], send: Send): void => {
      for (const action of actions) {
        const { topic, on, fault } = action;
        if (on !== undefined) send(messageOf(action));
        if (fault) reportFault(host, topic, fault);
        failed[relay.stateOf(topic)?.failure ? 'add' : 'delete'](topic);
        timers.wakeBy(topic, relay.dueAt(topic));
      }
      const [shown = actions.at(-1)?.topic] = failed;
      if (shown === undefined) return;
      const state = relay.stateOf(shown);
      if (!state) host.status.idle('off');
      else if (state.failure) host.status.error(about(shown, state.failure, failed.size - 1));
      else host.status.ok(() => about(shown, `${state.on ? 'on' : 'off'} at ${brief(state.level)} %`));
    };
    const check = (topics: string[]): void => {
      perform(relay.check(performance.now(), topics), host.send);
      for (const topic of topics) timers.wakeBy(topic, relay.dueAt(topic));
    };
    const timers = new TopicTimers((topic) => check([topic]));
    const lastMessages = new LastMessages(host, () => {
      timers.stop();
      memory.noteLeaving();
      return relay.topics.map((topic) => messageOf({ topic, on: false }));
    });
    host.status.idle('waiting for an input');
    check(relay.topics);

    return {
      input(msg, send) {
        if (lastMessages.isOver) return;
        const topic = readName(msg.topic, 'msg.topic');
        // After a crash the relay switches off only the topics that it has saved.
        const isUnsaved = !relay.isSaved(topic, performance.now());
        // A controller passes on a `reset` that came with a reading. That reset is not meant for the relay.
        const isCommand = isReset(msg) && !isMeasurement(msg.payload);
        perform(
          isCommand ? relay.remove(topic ? [topic] : relay.topics) : relay.take(topic, inputOf(msg), performance.now()),
          send,
        );
        if (isUnsaved || isCommand) memory.saveSoon();
      },
      close() {
        lastMessages.close();
        timers.stop();
        memory.saveLater();
        return memory.close();
      },
    };
  },
});

function inputOf({ payload, validFor }: Message): RelayInput {
  return {
    level: readNumber(payload),
    validFor: validFor == null ? undefined : readNumber(validFor, 'msg.validFor', 0),
  };
}
