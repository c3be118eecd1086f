import { Planner, type Knowledge } from '../../src/scaling/planner/planner';
import { isRecord } from '../../src/values';
import { storeSetting } from '../kit/common';
import { defineNode } from '../kit/define';
import { keepSaving } from '../kit/saving';
import { number } from '../kit/settings';
import { decideWith } from './policy';

const VERSION = 1;

export const planner = defineNode({
  type: 'headroom-planner',
  summary: "Forecasts a fleet's demand one boot ahead, and asks for the capacity that costs least. It needs no tuning.",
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
    shortfallCost: number({
      label: 'Shortfall cost',
      help: 'What missing capacity costs, against idle capacity. Higher keeps more spare.',
      unit: '×',
      default: 20,
      min: 1,
      max: 10_000,
    }),
    store: storeSetting,
  },
  async start(options, host) {
    const memory = host.memory(options.store);
    const saved = await memory.load((state) => state);
    const usable = isRecord(saved) && saved.version === VERSION;
    let policy = new Planner(options, usable ? (saved.knowledge as Knowledge) : undefined);
    return {
      input: decideWith({ current: () => policy, reset: () => void (policy = new Planner(options)) }, host),
      close: keepSaving(memory, () => ({ version: VERSION, knowledge: policy.knowledge })),
    };
  },
});
