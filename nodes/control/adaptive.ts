import { Adaptive } from '../../src/control/adaptive';
import { readInput } from '../../src/control/input';
import { timeOf } from '../../src/messages';
import { brief } from '../../src/values';
import { MAX_PREFETCH } from '../amqp/consumer-settings';
import { defineNode } from '../kit/define';
import { choice, number } from '../kit/settings';
import { progress, readiness } from './controller';

const prefetch = { integer: true, max: MAX_PREFETCH };

export const adaptive = defineNode({
  type: 'headroom-adaptive',
  summary: 'Holds a consumer at a rate, or at its full throughput with the smallest prefetch. It needs no gains.',
  input: 'a sample, or a setpoint',
  outputs: ['next prefetch and msg.rateLimit'],
  labelledBy: 'goal',
  settings: {
    goal: choice({
      label: 'Goal',
      help: 'What the consumer should be held at.',
      choices: { rate: 'A set rate', throughput: 'Full throughput' },
      default: 'rate',
    }),
    setpoint: number({
      label: 'Setpoint',
      help: 'The rate to hold. 0 pauses the consumer.',
      unit: 'messages/s',
      placeholder: 'from msg.setpoint',
      min: 0,
      when: { goal: ['rate'] },
    }),
    min: number({ ...prefetch, label: 'Min prefetch', help: 'The lowest that it sends.', default: 1, min: 1 }),
    max: number({ ...prefetch, label: 'Max prefetch', help: 'The highest that it sends.', default: 1000, min: 'min' }),
  },
  start(options, { status }) {
    const controller = new Adaptive(options);
    const rest = (): void =>
      status.idle(options.goal === 'rate' ? readiness(controller.setpoint) : 'waiting for a sample');
    rest();
    return {
      input(msg, send) {
        const input = readInput(msg);
        const order = controller.take(input, timeOf(msg, Date.now()));
        const { reading } = input;
        if (!reading) rest();
        if (!order) return;
        const { prefetch, rateLimit, control, held } = order;
        if (held) status.waiting(`held at ${prefetch}: ${held}`);
        else if (reading)
          status.ok(() => (control ? progress(control, prefetch) : `${brief(reading.measured)}/s → ${prefetch}`));
        send(
          Object.assign(
            msg,
            { payload: prefetch, rateLimit },
            control ? { control } : reading && { measured: reading.measured },
          ),
        );
      },
    };
  },
});
