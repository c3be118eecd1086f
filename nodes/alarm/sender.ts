/** Sends events from the first output, in order. Acknowledging thousands of alarms at once takes several turns. */
import type { TopicEvent } from '../../src/alarm/alarm-list';
import type { Message } from '../../src/messages';
import type { Host } from '../kit/define';

/** About 5 ms of copying and sending. */
const MAX_EVENTS_PER_TURN = 250;

export class EventSender {
  private readonly waiting: { event: TopicEvent; cause?: Message }[] = [];
  private nextTurn: NodeJS.Immediate | undefined;

  constructor(private readonly host: Host) {}

  /** Each event goes in a copy of `cause`, or else in a new message. */
  send(events: TopicEvent[], cause?: Message): void {
    for (const event of events) this.waiting.push({ event, cause });
    if (events.length && !this.nextTurn) this.flush(MAX_EVENTS_PER_TURN);
  }

  close(): void {
    clearImmediate(this.nextTurn);
    this.flush(Infinity);
  }

  private flush(count: number): void {
    for (const { event, cause } of this.waiting.splice(0, count)) {
      const { topic, ...alarm } = event;
      const msg = cause ? this.host.red.util.cloneMessage(cause) : { payload: alarm.text };
      this.host.send([Object.assign(msg, { topic, alarm }), null]);
    }
    this.nextTurn = this.waiting.length ? setImmediate(() => this.flush(count)) : undefined;
  }
}
