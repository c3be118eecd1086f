import { settle } from '../../src/amqp/settlement';
import { isCommand, isReset } from '../../src/messages';
import { defineNode } from '../kit/define';
import { choice, number } from '../kit/settings';

const DONE = { ack: 'acked', requeue: 'requeued', reject: 'rejected' };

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
  settings: {
    action: choice({
      label: 'Action',
      help: 'A rejected message goes to the dead-letter exchange if its queue has one, and is dropped if not.',
      choices: { ack: 'Ack: it is done', requeue: 'Requeue: try it again', reject: 'Reject: give it up' },
      default: 'ack',
    }),
    delay: number({
      label: 'Delay',
      help: 'The wait before a requeue, during which the delivery keeps its place in the prefetch.',
      unit: 's',
      default: 1,
      min: 0,
      when: { action: ['requeue'] },
    }),
    attempts: number({
      label: 'Attempts',
      help: 'A message that has failed this many times is rejected instead, and the consumer reports it to Catch.',
      placeholder: 'no limit',
      integer: true,
      min: 1,
      when: { action: ['requeue'] },
    }),
  },
  start(verdict, { status }) {
    let count = 0;
    const text = (): string => `${count} ${DONE[verdict.action]}`;
    running++;
    status.idle(text);
    return {
      input(msg) {
        if (isReset(msg) || (msg.amqp === undefined && isCommand(msg))) return;
        count += settle(msg, verdict);
        status.ok(text);
      },
      close: () => void running--,
    };
  },
});
