import { SimulatedConsumer, type SimulationOptions } from '../../src/lab/simulated-consumer';
import type { ConsumerSample } from '../../src/messages';
import { brief } from '../../src/values';
import { defineNode, type Behaviour, type Host } from '../kit/define';
import { applyInput, begin, readInput } from './consumer-input';
import { startLive } from './consumer-live';
import { sampleMetrics } from './consumer-metrics';
import { consumerSettings, type ConsumerSettings } from './consumer-settings';

export const consumer = defineNode({
  type: 'headroom-consumer',
  summary: 'Takes messages from a queue, with a prefetch and a rate that can change while it runs.',
  input: 'prefetch, msg.rateLimit, start, stop, unpark, msg.parked or msg.status',
  outputs: ['deliveries', 'samples', 'answers about parked messages'],
  labelledBy: 'queue',
  settings: consumerSettings,
  start(settings, host) {
    const { broker } = settings;
    return 'simulation' in broker
      ? startSimulated(broker.simulation, settings, host)
      : startLive(broker, settings, host);
  },
});

function startSimulated(simulation: SimulationOptions, settings: ConsumerSettings, host: Host): Behaviour {
  let last: ConsumerSample['consumer'] | undefined;
  const plant = new SimulatedConsumer(
    simulation,
    { ...settings, rateLimit: settings.rateLimit ?? null },
    {
      sample(sample) {
        last = sample.consumer;
        host.status.ok(`${brief(sample.payload)}/s at prefetch ${last.prefetch}`);
        host.send([null, sample]);
      },
      failed: (error) => host.report(error),
    },
  );
  host.metrics(() => sampleMetrics(last));
  begin(plant, settings, host);

  return {
    input(msg) {
      applyInput(readInput(msg), plant, host);
      if (typeof msg.timestamp === 'number') plant.proceed(msg.timestamp);
    },
    close: () => plant.close(),
  };
}
