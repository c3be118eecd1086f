/** Wires a consumer of a real queue to its node. */
import { randomBytes } from 'node:crypto';
import type { Broker } from '../../src/amqp/broker';
import { QueueConsumer, type ConsumerOptions } from '../../src/amqp/consumer/consumer';
import { SINGLE_ACTIVE } from '../../src/amqp/consumer/inspect';
import type { Progress } from '../../src/amqp/consumer/progress';
import { LOOK } from '../../src/amqp/consumer/side-queues';
import { restoreState, type QueueState } from '../../src/amqp/consumer/state';
import type { StreamStart } from '../../src/amqp/consumer/stream-position';
import { parseNumber } from '../../src/values';
import type { Behaviour, Host } from '../kit/define';
import { applyInput, begin, readInput } from './consumer-input';
import { trackDeliveries } from './consumer-hooks';
import { consumerMetrics } from './consumer-metrics';
import type { ConsumerSettings } from './consumer-settings';
import { ConsumerStatus } from './consumer-status';
import { isPacedByAdaptive } from './consumer-wiring';

/** What has changed is saved this often, so a crash repeats at most this much of a stream. */
const SAVE_EVERY_MS = 1000;

export async function startLive(broker: Broker, settings: ConsumerSettings, host: Host): Promise<Behaviour> {
  const options = optionsOf(settings, host);
  host.status.idle('starting');
  const status = new ConsumerStatus({ ...settings, ...options }, host);
  const memory = host.memory();
  const idPrefix = `${randomBytes(6).toString('hex')}-`;
  const totals = { released: 0, parked: 0 };
  let progress: Progress | undefined;

  const consumer = new QueueConsumer(broker, options, await memory.load(restoreState), {
    prepared: (prepared, plan) => status.prepared(prepared, plan),
    progress: (latest) => status.show((progress = latest)),
    released(msg) {
      // Node-RED would draw a random id for each, which at full rate takes a twentieth of the time.
      msg._msgid = idPrefix + ++totals.released;
      host.send(msg);
    },
    failed(problem, msg) {
      status.failed(problem);
      host.report(problem, msg);
    },
    parked: () => void totals.parked++,
    sample(sample) {
      status.sampled(sample);
      host.send([null, options.observe ? { ...sample, payload: sample.consumer.backlog } : sample]);
    },
    lost(error, isFirst) {
      progress = undefined;
      status.lost(error, isFirst);
    },
  });

  let saved = JSON.stringify(consumer.state);
  const save = async (): Promise<void> => {
    const state = JSON.stringify(consumer.state);
    if (state !== saved) await memory.save(JSON.parse((saved = state)) as QueueState);
  };
  const saving = setInterval(() => void save(), SAVE_EVERY_MS);
  const stopTracking = trackDeliveries(host.red);

  const { sideQueues } = consumer;
  const unpark = async (): Promise<{ moved: number }> => {
    const moved = await sideQueues.unpark();
    host.log(`Moved ${moved} parked messages back to ${options.queue}`);
    return { moved };
  };
  host.action('unpark', unpark);
  host.query('parked', async ({ limit }) => {
    const wanted = parseNumber(limit) ?? LOOK.messages;
    const messages = wanted > 0 ? await sideQueues.look(wanted) : [];
    return { queue: options.stem, count: sideQueues.parkedCount ?? 0, messages };
  });
  host.metrics(() => consumerMetrics(progress, totals, consumer.results));

  status.awaitingController = !options.observe && isPacedByAdaptive(host.red, host.id);
  if (status.awaitingController) consumer.setRateLimit(0);
  begin(consumer, settings, host);

  return {
    input(msg) {
      const input = readInput(msg);
      if (input.prefetch !== undefined || input.rateLimit !== undefined) {
        if (status.awaitingController) input.rateLimit ??= null;
        status.awaitingController = false;
        consumer.setNextSample(input.nextSample);
      }
      applyInput(input, consumer, settings, host);
      if (input.command === 'stop') progress = undefined;
      return input.command === 'unpark' ? unpark().then(() => {}) : undefined;
    },
    async close() {
      clearInterval(saving);
      await consumer.close();
      stopTracking();
      status.flushLog();
      await save();
    },
  };
}

function optionsOf(settings: ConsumerSettings, host: Host): ConsumerOptions {
  const { queue, exchange, singleActive, orderBy } = settings;
  if (!queue && !exchange) throw new Error('Queue is required, or Bind to exchange for a temporary queue');
  const stem = queue || `headroom.${host.id}`;
  const path = orderBy.replace(/^msg\./, '');
  return {
    ...settings,
    name: `Node-RED consumer ${host.name || host.id}`,
    stem,
    queue: queue || `${stem}.${randomBytes(6).toString('hex')}`,
    temporary: !queue,
    queueArguments: { ...(singleActive && { [SINGLE_ACTIVE]: true }), ...settings.queueArguments },
    rateLimit: settings.rateLimit ?? null,
    ceiling: Math.max(settings.ceiling, settings.prefetch),
    ordered: !!path,
    orderKey: path ? (msg) => host.property(msg, path) : undefined,
    streamStart: streamStartOf(settings),
  };
}

function streamStartOf({ streamStart, streamTime }: ConsumerSettings): StreamStart {
  if (streamStart !== 'time') return streamStart;
  const time = new Date(streamTime);
  if (Number.isNaN(time.getTime())) throw new Error(`Stream time must be a date that exists, but is ${streamTime}`);
  return time;
}
