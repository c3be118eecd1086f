import { isReset, type Message } from '../../src/messages';
import { inSlices } from '../../src/runtime/slices';
import { restoreState, STATE_VERSION } from '../../src/planner/state';
import { Planner } from '../../src/planner/planner';
import { readPastDemand, type PastDemand } from '../../src/planner/past-demand';
import { storeSetting } from '../kit/common';
import { defineNode } from '../kit/define';
import { keepSaving } from '../kit/saving';
import type { Send } from '../kit/red';
import { number } from '../kit/settings';
import { decideWith } from './policy';

export const planner = defineNode({
  type: 'headroom-planner',
  summary:
    "Forecasts a fleet's demand for the time when a new instance would be ready, and asks for the capacity that costs least. It needs no tuning.",
  help: ['policy', 'planner'],
  input: 'a fleet sample',
  outputs: ['a decision'],
  settings: {
    saturation: number({
      label: 'Full at',
      help: 'The CPU at which an instance counts as full.',
      unit: '% CPU',
      default: 80,
      min: 1,
    }),
    maxWait: number({
      label: 'Longest wait',
      help: 'How long a queued message may wait before a worker takes it. It applies when the samples come from a queue monitor.',
      unit: 's',
      default: 30,
      above: 0,
    }),
    idleSeconds: number({
      label: 'Sleep after',
      help: "If the fleet's Min is 0, the last instance stops after this long without demand.",
      unit: 's',
      default: 300,
      min: 0,
    }),
    perInstance: number({
      label: 'Load per instance',
      help: 'Set this if the payload is your own measure of the total load, such as open sessions. Enter the load that one instance can carry.',
      placeholder: 'none: from a monitor',
      above: 0,
    }),
    requestsPerInstance: number({
      label: 'Requests per instance',
      help: 'The requests that one instance can serve. It applies when a proxy is in front of the fleet.',
      unit: 'a second',
      placeholder: 'learned',
      above: 0,
      advanced: true,
    }),
    shortfallCost: number({
      label: 'Shortfall cost',
      help: 'How many times worse a missing instance is than an idle instance. A higher value keeps more spare instances.',
      unit: '×',
      default: 20,
      min: 1,
      max: 10_000,
    }),
    store: storeSetting,
  },
  async start(options, host) {
    const memory = host.memory(options.store);
    let policy = new Planner(options, await memory.load(restoreState));
    let changed = false;
    const reset = (): void => void (policy = new Planner(options));
    const deciding = decideWith({ current: () => policy, reset }, host);
    const stopSaving = keepSaving(memory, () => {
      if (!changed) return undefined;
      changed = false;
      return { version: STATE_VERSION, state: policy.save() };
    });

    const learn = async (msg: Message, send: Send): Promise<void> => {
      const history: PastDemand[] = [];
      for await (const point of inSlices(readPastDemand(msg.history))) history.push(point);
      if (isReset(msg)) reset();
      for await (const learned of inSlices(policy.learn(history)))
        host.status.idle(() => `learned ${learned} past values`);
      changed = true;
      if (msg.fleet !== undefined) deciding.input({ ...msg, history: undefined, reset: undefined }, send);
    };
    // A long history is learned in slices, and the messages that come meanwhile wait behind it.
    let learning: Promise<unknown> | undefined;
    const input = (msg: Message, send: Send): void | Promise<void> => {
      if (learning) return learning.then(() => input(msg, send));
      changed = true;
      if (msg.history == null) return deciding.input(msg, send);
      const learned = learn(msg, send).finally(() => (learning = undefined));
      learning = learned.catch(() => {});
      return learned;
    };

    return {
      input,
      async close() {
        await learning;
        deciding.close();
        await stopSaving();
      },
    };
  },
});
