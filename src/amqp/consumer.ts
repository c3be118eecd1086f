import type { Channel, ChannelModel } from 'amqplib';
import { Gate, type GateListener, type GateOptions } from './gate';
import type { Broker } from './broker';
import { Connection } from './connection';
import { waitAtMost } from './wait';
import { Pacer } from './pacer';
import { Sampler } from './sampler';
import { Subscription, type SubscriptionOptions } from './subscription';
import { declare, type Topology } from './topology';
import type { Consumer, SampleListener, SamplingOptions } from './types';

export interface ConsumerOptions extends SamplingOptions, GateOptions, SubscriptionOptions, Topology {
  name: string;
  /** Where subscribing again is unsafe: the window of the one subscription, and so the highest prefetch. */
  ceiling: number | undefined;
  observe: boolean;
}

export interface Progress {
  prefetch: number;
  inFlight: number;
  backlog: number;
  paused: boolean;
  /** Seconds for which the oldest delivery has been in flight. */
  oldest: number;
}

export interface ConsumerListener extends Pick<SampleListener, 'sample'>, Pick<GateListener, 'released' | 'refused'> {
  /** Twice a second or more, while connected. */
  progress(progress: Progress): void;
  lost(error: Error, news: boolean): void;
}

/** What lives as long as one channel. */
interface Session {
  channel: Channel;
  gate: Gate;
  subscription: Subscription;
  sampler: Sampler;
}

/** Work in flight has this long to finish after `stop`. */
const GRACE_MS = 2000;

/** A consumer of a real queue: broker → subscription → gate → flow, and a sampler that watches. */
export class QueueConsumer implements Consumer {
  private readonly pacer: Pacer;
  private prefetch = 1;
  private link: Connection | undefined;
  private session: Session | undefined;
  private leaving: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly broker: Broker,
    private readonly options: ConsumerOptions,
    private readonly listener: ConsumerListener,
  ) {
    this.pacer = new Pacer(options.rateLimit ?? Infinity);
    this.setPrefetch(options.prefetch);
  }

  start(): void {
    if (this.link) return;
    const link: Connection = new Connection(this.broker, this.options.name, {
      open: (connection, fail) => this.open(link, connection, fail),
      lost: (error, news) => {
        if (link !== this.link) return;
        if (this.session) end(this.session);
        this.session = undefined;
        this.listener.lost(error, news);
      },
    });
    this.link = link;
  }

  stop(): void {
    this.leave(GRACE_MS);
  }

  async close(): Promise<void> {
    this.leave(0);
    await this.leaving;
  }

  setPrefetch(prefetch: number): void {
    const { ceiling } = this.options;
    this.prefetch = Math.min(prefetch, ceiling ?? Infinity);
    if (!this.session || this.options.observe) return;
    const { gate, subscription } = this.session;
    gate.setPrefetch(this.prefetch);
    subscription.setTarget(ceiling ?? this.prefetch);
  }

  setRateLimit(limit: number | null): void {
    this.pacer.setRate(limit ?? Infinity, performance.now());
    this.session?.gate.reconsider();
  }

  /** A real queue does not wait for the loop. */
  answered(): void {}

  private async open(link: Connection, connection: ChannelModel, fail: (error: Error) => void): Promise<void> {
    const { options, listener, pacer } = this;
    await declare(connection, options);
    const channel = (await connection.createChannel()).on('error', fail);
    const ready = async (): Promise<number> => (await channel.checkQueue(options.queue)).messageCount;
    const backlog = await ready();
    if (link !== this.link) return;

    const subscription = new Subscription(channel, options, options.ceiling ?? this.prefetch, {
      received: (message) => gate.add(message),
      failed: fail,
    });
    const gate: Gate = new Gate(options, this.prefetch, pacer, {
      released: listener.released,
      refused: listener.refused,
      settled: (message, outcome) => subscription.settle(message, outcome),
    });
    const progress = (): void =>
      listener.progress({
        prefetch: this.prefetch,
        inFlight: gate.inFlight,
        backlog: sampler.backlog,
        paused: pacer.paused,
        oldest: gate.age(performance.now()) / 1000,
      });
    const sampler: Sampler = new Sampler(options.interval, backlog, {
      gate,
      pacer,
      ready,
      prefetch: () => this.prefetch,
      polled: progress,
      sample: (sample) => listener.sample(sample),
      failed: fail,
    });
    pacer.forgive(performance.now());
    this.session = { channel, gate, subscription, sampler };
    if (!options.observe) await subscription.start();
    if (link === this.link) progress();
  }

  private leave(graceMs: number): void {
    const { link, session } = this;
    this.link = this.session = undefined;
    const goodbye = async (): Promise<void> => {
      if (session) {
        session.sampler.stop();
        await waitAtMost(session.gate.drain(), graceMs);
        end(session);
        // Closing the connection alone could overtake the last acks.
        await waitAtMost(session.channel.close());
      }
      await link?.close();
    };
    this.leaving = Promise.all([this.leaving, goodbye()]).then(() => {});
  }
}

function end({ gate, subscription, sampler }: Session): void {
  sampler.stop();
  gate.end();
  subscription.end();
}
