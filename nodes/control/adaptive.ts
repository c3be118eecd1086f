import * as v from 'valibot';
import { Adaptive, type Pacing } from '../../src/control/adaptive';
import { readInput } from '../../src/control/input';
import { timeOf, type Message } from '../../src/messages';
import { MAX_PREFETCH } from '../amqp/consumer-settings';
import { hasPacedConsumer } from '../amqp/consumer-wiring';
import { defineNode, type Host } from '../kit/define';
import { onFlowsStarted } from '../kit/deploys';
import { flowsStarted } from '../kit/lifecycle';
import { keepSaving } from '../kit/saving';
import { choice, number } from '../kit/settings';
import { AdaptiveStatus } from './adaptive-status';
import { controllerMetrics } from './metrics';
import { arrivalTime } from './arrival-time';
import { rememberSetpoint } from './setpoint-memory';

const prefetch = { integer: true, max: MAX_PREFETCH };

const positive = v.pipe(v.number(), v.gtValue(0));
const stateSchema = v.object({
  version: v.literal(1),
  quota: v.optional(
    v.object({ kind: v.picklist(['rate', 'concurrency']), value: positive, window: v.optional(positive) }),
  ),
});

export const adaptive = defineNode({
  type: 'headroom-adaptive',
  summary: 'Holds a consumer at a rate, at its full throughput, or at what a service accepts. It needs no gains.',
  input: 'a sample, or a setpoint',
  outputs: ['next prefetch and msg.rateLimit'],
  labelledBy: 'goal',
  settings: {
    goal: choice({
      label: 'Goal',
      help: 'How fast the consumer should take messages.',
      choices: { rate: 'A set rate', throughput: 'Full throughput', accepted: 'As fast as the service accepts' },
      default: 'rate',
    }),
    setpoint: number({
      label: 'Setpoint',
      help: 'The rate to keep. A rate of 0 pauses the consumer.',
      unit: 'messages/s',
      placeholder: 'from msg.setpoint',
      min: 0,
      when: { goal: ['rate'] },
    }),
    min: number({
      ...prefetch,
      label: 'Min prefetch',
      help: 'The lowest prefetch that the node sends.',
      default: 1,
      min: 1,
    }),
    max: number({
      ...prefetch,
      label: 'Max prefetch',
      help: 'The highest prefetch that the node sends.',
      default: 1000,
      min: 'min',
    }),
  },
  async start(options, host) {
    const controller = new Adaptive(options);
    const status = new AdaptiveStatus(host.status, controller, options.goal);
    const setpointMemory = options.goal === 'rate' ? await rememberSetpoint(controller, host) : undefined;
    let last: Partial<Pacing> & { measured?: number } = {};
    status.rest();

    const open = (): void => {
      const pacing = hasPacedConsumer(host.red) ? controller.opening() : undefined;
      if (pacing) host.send(messageOf(pacing));
    };
    const stopSaving = options.goal === 'accepted' ? await rememberQuota(controller, host) : undefined;
    await flowsStarted();
    open();
    // Any deploy may restart a consumer, which then releases nothing until its controller has sent a rate.
    const leave = onFlowsStarted(open);

    host.metrics(() => [
      ...controllerMetrics(controller.setpoint, { ...last, output: last.prefetch }),
      {
        name: 'controller_rate_limit',
        help: 'The rate limit, in messages a second.',
        value: last.rateLimit ?? undefined,
      },
      {
        name: 'controller_quota',
        help: 'The limit that was found for the service, in calls a second or in calls at once.',
        value: controller.quota && [[{ kind: controller.quota.kind }, controller.quota.value]],
      },
    ]);

    return {
      input(msg, send) {
        const input = readInput(msg);
        if (input.enable !== undefined)
          throw new Error('send the consumer stop or start: this node has no manual mode');
        const pacing = controller.take(input, timeOf(msg, arrivalTime()));
        setpointMemory?.note(input);
        const { measurement } = input;
        const measured = measurement?.value;
        if (!measurement) status.rest();
        if (!pacing) return;
        last = { ...pacing, measured };
        if (measurement) status.show(pacing, measurement);
        const { control } = pacing;
        send(Object.assign(msg, messageOf(pacing), control ? { control } : measured !== undefined && { measured }));
      },
      async close() {
        leave();
        status.close();
        await Promise.all([stopSaving?.(), setpointMemory?.close()]);
      },
    };
  },
});

function messageOf({ prefetch, rateLimit, nextSample }: Pacing): Message {
  return { ...(prefetch && { payload: prefetch }), rateLimit, ...(nextSample && { nextSample }) };
}

async function rememberQuota(controller: Adaptive, host: Host): Promise<() => Promise<void>> {
  const memory = host.memory();
  const saved = await memory.load((state) => v.parse(stateSchema, state));
  if (saved?.quota) controller.resume(saved.quota);
  return keepSaving(memory, () => ({ version: 1, quota: controller.quota }));
}
