import { ACK, decideByResult, errorOf, type Disposition } from '../../src/amqp/consumer/disposition';
import { settle } from '../../src/amqp/consumer/settlement';
import { isCommand, isReset, type Message } from '../../src/messages';
import { defineNode } from '../kit/define';
import { choice, number, type Options } from '../kit/settings';

const DONE = { ack: 'acked', requeue: 'requeued', reject: 'rejected', park: 'parked' };

type Action = keyof typeof DONE;

const settings = {
  action: choice({
    label: 'Action',
    help: 'A rejected message goes to the dead-letter exchange if its queue has one, and is dropped if not.',
    choices: {
      ack: 'Ack: it is done',
      result: 'By result: msg.error and msg.statusCode',
      requeue: 'Requeue: try it again later',
      park: 'Park: give it up, and keep it',
      reject: 'Reject: give it up, and drop it',
    },
    default: 'ack',
  }),
  delay: number({
    label: 'Delay',
    help: 'The wait before the second attempt. It doubles with each further one, up to 17 minutes.',
    unit: 's',
    default: 1,
    min: 0,
    when: { action: ['requeue', 'result'] },
  }),
  attempts: number({
    label: 'Attempts',
    help: "A message that has failed this many times is parked. The consumer's number is 12 by default.",
    placeholder: "the consumer's",
    integer: true,
    min: 1,
    when: { action: ['requeue', 'result'] },
  }),
};

let running = 0;

export function anyAckNode(): boolean {
  return running > 0;
}

export const ack = defineNode({
  type: 'headroom-ack',
  summary: 'Tells the broker that the work on a delivery is done, or has failed.',
  icon: 'ack',
  input: 'delivery',
  outputs: [],
  settings,
  start(options, host) {
    const counts: Record<Action, number> = { ack: 0, requeue: 0, reject: 0, park: 0 };
    const usual = options.action === 'result' ? 'ack' : options.action;
    const text = (): string =>
      (Object.keys(DONE) as Action[])
        .filter((action) => counts[action] || action === usual)
        .map((action) => `${counts[action]} ${DONE[action]}`)
        .join(', ');
    running++;
    host.status.idle(text);

    return {
      input(msg) {
        if (isReset(msg) || (msg.amqp === undefined && isCommand(msg))) return;
        // A Catch node for the whole tab also sends errors that have nothing to do with a delivery.
        if (msg.amqp === undefined && msg.error) return host.warn(`Caught outside a delivery: ${errorOf(msg)}`);
        const decision = decide(msg, options);
        counts[decision.action as Action] += settle(msg, decision);
        host.status.ok(text);
      },
      close: () => void running--,
    };
  },
});

function decide(msg: Message, { action, delay, attempts }: Options<typeof settings>): Disposition {
  if (action === 'ack') return ACK;
  if (action === 'reject') return { action };
  if (action === 'result') return decideByResult(msg, { delay, attempts }, Date.now());
  const status = typeof msg.statusCode === 'number' && msg.statusCode >= 300 ? `HTTP ${msg.statusCode}` : undefined;
  return { action, delay, attempts, reason: errorOf(msg) ?? status ?? `the flow chose ${action}` };
}
