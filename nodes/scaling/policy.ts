/** The adapter that makes a node's behaviour of a scaling policy. */
import { isCommand, isReset, TopicClocks, type Decision, type Message } from '../../src/messages';
import type { Metric } from '../../src/runtime/metrics';
import { hold, readSample, type Policy, type Sample } from '../../src/scaling/sample';
import type { Host } from '../kit/define';
import type { Send } from '../kit/red';
import type { Status } from '../kit/status';

export interface Policies {
  current(): Policy;
  /** Forgets all that it has seen. */
  reset(): void;
}

/** The status stops being green after this many times the last gap between samples, and no sooner than the minimum. */
const SILENT_GAPS = 3;
const MIN_SILENCE_MS = 3000;
const FIRST_SILENCE_MS = 60_000;

export function decideWith(policies: Policies, host: Host): { input(msg: Message, send: Send): void; close(): void } {
  const { status } = host;
  const clocks = new TopicClocks();
  let latest: Decision | undefined;
  let sampledAt: number | undefined;
  let silence: NodeJS.Timeout | undefined;
  status.idle('waiting for a sample');
  host.metrics(() => metricsOf(latest));

  const expectNextSample = (): void => {
    const now = performance.now();
    const patience = sampledAt === undefined ? FIRST_SILENCE_MS : SILENT_GAPS * (now - sampledAt);
    sampledAt = now;
    clearTimeout(silence);
    const delay = Math.min(Math.max(MIN_SILENCE_MS, patience), 2 ** 31 - 1);
    silence = setTimeout(() => status.idle('waiting for a sample'), delay).unref();
  };

  return {
    input(msg, send) {
      const sample = isCommand(msg) ? undefined : readSample(msg, clocks.timeOf(msg, Date.now()));
      if (isReset(msg)) policies.reset();
      if (!sample) return void (isReset(msg) && status.idle('reset'));

      const { count, decision } = sample.stopped
        ? hold(sample, 'The fleet is stopped')
        : policies.current().decide(sample, msg);
      if (decision.warning && !latest?.warning) host.warn(decision.warning);
      latest = decision;
      show(status, sample, decision);
      if (sample.stopped) clearTimeout(silence);
      else expectNextSample();
      send(Object.assign(msg, { payload: count, decision }));
    },
    close: () => clearTimeout(silence),
  };
}

function show(status: Status, sample: Sample, { action, to, reason, warning = sample.warning }: Decision): void {
  const { stopped, ready, queue } = sample;
  const text = (): string => (action === 'none' ? `keep ${to}` : `to ${to}: ${reason}`);
  if (stopped) status.idle('the fleet is stopped');
  else if (warning) status.waiting(warning);
  else if (!ready && !to) status.idle('no instances: waiting for work');
  else if (!ready) status.waiting(`no instance is ready, ${to} asked for`);
  else if (queue && queue.arrived === undefined) status.ok(() => `on the backlog alone, ${text()}`);
  else status.ok(text);
}

function metricsOf(decision: Decision | undefined): Metric[] {
  const { to, demand, outlook, wait, warning } = decision ?? {};
  return [
    { name: 'policy_wanted_instances', help: 'The count that the policy last asked for.', value: to },
    { name: 'planner_demand_instances', help: 'The demand, in full instances.', value: demand },
    { name: 'planner_forecast_instances', help: 'The demand expected one boot ahead.', value: outlook?.value },
    { name: 'planner_wait_seconds', help: 'The estimated wait of the last message in the queue.', value: wait },
    {
      name: 'planner_limited',
      help: '1 while more instances do not help, or the maximum is too low.',
      value: demand === undefined ? undefined : Number(warning !== undefined),
    },
  ];
}
