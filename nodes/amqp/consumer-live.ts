/** Wires the work engine to a consumer node and its queue. */
import { randomBytes } from 'node:crypto';
import { SINGLE_ACTIVE } from '../../src/amqp/consumer/inspect';
import { RabbitSource, type RabbitOptions } from '../../src/amqp/consumer/source';
import type { StreamStart } from '../../src/amqp/consumer/stream-position';
import { DeliveryFlow } from '../../src/amqp/flow/deliveries';
import { Destinations } from '../../src/amqp/flow/destinations';
import { systemClock } from '../../src/runtime/clock';
import { Engine } from '../../src/work/engine';
import type { Keys } from '../../src/work/job';
import type { Behaviour, Host } from '../kit/define';
import { onFlowsStarted } from '../kit/deploys';
import type { RealBroker } from './broker';
import { trackDeliveries } from './consumer-hooks';
import { applyInput, begin, readInput } from './consumer-input';
import { loadMemory } from './consumer-memory';
import { consumerMetrics } from './consumer-metrics';
import { offerParked } from './consumer-parked';
import type { ConsumerSettings } from './consumer-settings';
import { ConsumerStatus } from './consumer-status';
import { endsPath, isPacedByAdaptive, watchedNodes } from './consumer-wiring';

export async function startLive(broker: RealBroker, settings: ConsumerSettings, host: Host): Promise<Behaviour> {
  const { queue, exchange, observe } = settings;
  if (!queue && 'local' in broker) throw new Error('Queue is required');
  if (!queue && !exchange) throw new Error('Queue is required, or Bind to exchange for a temporary queue');
  const options = rabbitOptionsOf(settings, host);
  const keyPaths = keyPathsOf(settings);
  host.status.idle('starting');
  const memory = await loadMemory(settings, host);
  const { state, doneKeys } = memory;

  const isPaced = !observe && isPacedByAdaptive(host.red, host.id);
  const status = new ConsumerStatus({ ...settings, queueName: options.queueName, keyPaths }, host, isPaced);
  const source =
    'local' in broker
      ? broker.local.source(queue, options)
      : new RabbitSource(broker, options, memory, (found) => status.prepared(found));
  const idPrefix = `${randomBytes(6).toString('hex')}-`;
  let [sent, parked] = [0, 0];

  const flow = new DeliveryFlow(
    { ...settings, keyPaths, settings, redelivers: !options.temporary },
    {
      send(msg) {
        // Node-RED would draw a random id for each, which at full rate takes a twentieth of the time.
        msg._msgid = idPrefix + ++sent;
        host.send(msg);
      },
      property: (msg, path) => host.property(msg, path),
      failed: (problem, msg) => status.failed(problem, msg),
      workFailed: () => destinations.workFailed(),
      parked(failure, msg) {
        parked++;
        state.lastParkReason = failure.reason;
        status.parked(failure, msg);
      },
    },
  );
  const limits = { rateLimit: settings.rateLimit ?? null, ceiling: options.ceiling };
  const keyed = { ordered: options.ordered, limitedByKey: keyPaths.limit !== undefined, doneKeys };
  const engine: Engine = new Engine(source, flow, { ...settings, ...limits, ...keyed }, systemClock, {
    sample(sample) {
      status.sampled(sample);
      destinations.review();
      if (sample.consumer.connected || isPaced)
        host.send([null, observe ? { ...sample, payload: sample.consumer.backlog } : sample]);
    },
    progress(progress) {
      const notices = {
        ...(source instanceof RabbitSource && source.notices),
        lastParkReason: state.lastParkReason,
        missingKey: flow.missingKey,
        forgetsKeys: doneKeys?.overflowed,
        absent: destinations.absent,
      };
      status.show(progress, notices, engine.totals.skipped);
    },
    disconnected: (error, isFirst) => status.disconnected(error, isFirst),
  });
  const destinations: Destinations = new Destinations(engine, systemClock, (id) => endsPath(host.red, id));
  const view = { queue: options.queueName, format: settings.body, parkedTotal: () => parked };
  const operator = offerParked(
    source,
    { ...view, condition: () => status.condition, delayed: () => engine.delayed() },
    host,
  );
  const stopTracking = trackDeliveries(host.red, settings);
  let isWatched = watchedNodes(host.red, host.id);
  // A deploy may have corrected a token, or removed the Status node that has paused the consumer.
  const stopListening = onFlowsStarted(() => {
    engine.probeNow();
    const wasWatched = isWatched;
    isWatched = watchedNodes(host.red, host.id);
    destinations.keepOnly((id) => isWatched(id) || !wasWatched(id));
  });
  host.metrics(() => consumerMetrics(status.condition, engine.totals, parked));

  if (isPaced) engine.setRateLimit(0);
  begin(engine, settings, host);

  return {
    input(msg, send) {
      if (destinations.note(msg)) return undefined;
      if (msg.parked !== undefined) return operator.answer(msg).then((answer) => send([null, null, answer]));
      const input = readInput(msg);
      if (input.prefetch !== undefined || input.rateLimit !== undefined) {
        if (status.commanded()) input.rateLimit ??= null;
        engine.commanded(input.nextSample);
      }
      applyInput(input, engine, host);
      if (input.command === 'start') destinations.forget();
      if (input.command === 'stop') status.stopped();
      return input.command === 'unpark' ? operator.unpark().then(() => {}) : undefined;
    },
    async close() {
      stopListening();
      await engine.close();
      stopTracking();
      status.flushLog();
      await memory.close();
    },
  };
}

function keyPathsOf({ orderBy, limitBy, uniqueBy }: ConsumerSettings): Keys {
  const paths = Object.entries({ order: orderBy, limit: limitBy, unique: uniqueBy }).filter(([, path]) => path);
  return Object.fromEntries(paths.map(([name, path]) => [name, path.replace(/^msg\./, '')]));
}

function rabbitOptionsOf(settings: ConsumerSettings, host: Host): RabbitOptions {
  const { queue, singleActive, orderBy } = settings;
  const queueName = queue || `headroom.${host.id}`;
  return {
    ...settings,
    connectionName: `Node-RED consumer ${host.name || host.id}`,
    queueName,
    queue: queue || `${queueName}.${randomBytes(6).toString('hex')}`,
    temporary: !queue,
    queueArguments: { ...(singleActive && { [SINGLE_ACTIVE]: true }), ...settings.queueArguments },
    ceiling: Math.max(settings.ceiling, settings.prefetch),
    ordered: !!orderBy,
    streamStart: streamStartOf(settings),
  };
}

function streamStartOf({ streamStart, streamTime }: ConsumerSettings): StreamStart {
  if (streamStart !== 'time') return streamStart;
  const time = new Date(streamTime);
  if (Number.isNaN(time.getTime())) throw new Error(`Stream time must be a date that exists, but is ${streamTime}`);
  return time;
}
