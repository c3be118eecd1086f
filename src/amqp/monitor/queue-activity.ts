/** A queue's rates and its work in progress, from what the management API says of it. */
import * as v from 'valibot';
import type { QueueReadings } from '../../messages';

export type QueueActivity = Required<Omit<QueueReadings, 'backlog'>>;

/** RabbitMQ renews its figures every 5 s. A rate over a shorter time would be 0 or a multiple of the true one. */
const MIN_WINDOW_SECONDS = 4.5;

const total = v.optional(v.number(), 0);
const lately = v.optional(v.object({ rate: v.number() }), { rate: 0 });
const reportSchema = v.object({
  messages_ready: total,
  messages_unacknowledged: v.number(),
  message_stats: v.optional(
    v.object({
      publish: total,
      publish_details: lately,
      ack: total,
      ack_details: lately,
      deliver_no_ack: total,
      deliver_no_ack_details: lately,
      get_no_ack: total,
      get_no_ack_details: lately,
    }),
    {},
  ),
});

interface Totals {
  seconds: number;
  published: number;
  finished: number;
  /** Messages that wait or are in progress. */
  held: number;
}

/**
 * Rates come from the running totals, so that every message counts, however far apart the samples are. The broker counts
 * only what is published over AMQP 0-9-1, and not what comes over MQTT or from a dead-letter exchange. So at least as many
 * messages have arrived as were finished, plus the growth of the queue.
 */
export class ActivityRates {
  /** The oldest is where the present window starts. */
  private earlier: Totals[] = [];

  /** `undefined` if the report has no figures, as for a queue's first seconds, or while it is down. */
  update(report: unknown, seconds: number): QueueActivity | undefined {
    const parsed = v.safeParse(reportSchema, report);
    if (!parsed.success) return undefined;
    const { messages_ready: ready, messages_unacknowledged: inProgress, message_stats: stats } = parsed.output;
    const totals = {
      seconds,
      held: ready + inProgress,
      published: stats.publish,
      finished: stats.ack + stats.deliver_no_ack + stats.get_no_ack,
    };

    const last = this.earlier.at(-1);
    const restarted = last && (totals.published < last.published || totals.finished < last.finished);
    if (restarted) this.earlier = [];
    const isOldEnough = (then: Totals): boolean => seconds - then.seconds >= MIN_WINDOW_SECONDS;
    while (this.earlier.length > 1 && isOldEnough(this.earlier[1])) this.earlier.shift();
    this.earlier.push(totals);

    const [start] = this.earlier;
    if (!isOldEnough(start)) {
      const finished = stats.ack_details.rate + stats.deliver_no_ack_details.rate + stats.get_no_ack_details.rate;
      return {
        inProgress,
        arrived: Math.max(0, stats.publish_details.rate, finished),
        finished: Math.max(0, finished),
      };
    }
    const rateOf = (key: keyof Totals): number => (totals[key] - start[key]) / (seconds - start.seconds);
    const finished = rateOf('finished');
    return { inProgress, arrived: Math.max(rateOf('published'), finished + rateOf('held')), finished };
  }
}
