import { watchRedirects } from '../../src/amqp/flow/redirects';
import { answerOf, decideByResult, errorOf } from '../../src/amqp/flow/result';
import { settle } from '../../src/amqp/flow/settlement';
import { isCommand, isReset, type Message } from '../../src/messages';
import { ACK, type Decision } from '../../src/work/decision';
import { defineNode } from '../kit/define';
import { choice, number, type Options } from '../kit/settings';

const DONE = { ack: 'acked', requeue: 'requeued', reject: 'rejected', park: 'parked' };

type Action = keyof typeof DONE;

const settings = {
  action: choice({
    label: 'Action',
    help: 'A rejected message goes to the dead-letter exchange if its queue has one, and is dropped if not.',
    choices: {
      result: 'By result: msg.error and msg.statusCode',
      ack: 'Ack: it is done, whatever the result',
      requeue: 'Requeue: try it again later',
      park: 'Park: give it up, and keep it',
      reject: 'Reject: give it up, and drop it',
    },
    default: 'result',
  }),
  delay: number({
    label: 'Delay',
    help: 'The wait before the second attempt. It doubles with each further attempt, up to 17 minutes.',
    unit: 's',
    default: 1,
    min: 0,
    when: { action: ['requeue', 'result'] },
  }),
  attempts: number({
    label: 'Attempts',
    help: "A message that has failed this many times is parked. If this is empty, the consumer's Attempts applies, which is 12 by default.",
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
  summary: 'Tells the consumer that the work on a delivery is done, or has failed.',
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
    const stopWatching = options.action === 'result' ? watchRedirects() : undefined;
    running++;
    host.status.idle(text);

    return {
      input(msg) {
        if (isReset(msg) || (msg.amqp === undefined && isCommand(msg))) return;
        // A Catch node for the whole tab also sends errors that have nothing to do with a delivery.
        if (msg.amqp === undefined && msg.error) return host.warn(`Caught outside a delivery: ${errorOf(msg)}`);
        const decision = decide(msg, options);
        counts[decision.action as Action] += settle(msg, decision, host.id);
        host.status.ok(text);
      },
      close() {
        running--;
        stopWatching?.();
      },
    };
  },
});

function decide(msg: Message, options: Options<typeof settings>): Decision {
  const { action, delay, attempts } = options;
  if (action === 'ack') return ACK;
  if (action === 'reject') return { action };
  if (action === 'result') return decideByResult(msg, options, Date.now);
  const status = typeof msg.statusCode === 'number' && msg.statusCode >= 300 ? `HTTP ${msg.statusCode}` : undefined;
  return {
    action,
    delay,
    attempts,
    reason: errorOf(msg) ?? status ?? `the flow chose ${action}`,
    answer: answerOf(msg),
  };
}
