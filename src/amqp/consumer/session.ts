import type { Channel, ConsumeMessage } from 'amqplib';
import type { ConsumerSample } from '../../messages';
import type { DeliveryMessage } from '../types';
import { waitAtMost } from '../wait';
import type { Outcome } from './acks';
import { HeldAttempts } from './attempts';
import { isRefusal, type Disposition } from './disposition';
import type { Delivery } from './delivery';
import { Dispatcher, type DispatcherOptions, type FlowListener } from './dispatcher';
import type { ReleaseLimits } from './gate';
import type { Plan } from './plan';
import type { CopyTarget } from './retries';
import { ConsumerSampler } from './sampler';
import type { QueueState } from './state';
import { StreamPosition, type StreamStart } from './stream-position';
import { Subscription } from './subscription';

export interface SessionOptions extends Pick<
  DispatcherOptions,
  'stem' | 'ack' | 'ackTimeout' | 'body' | 'orderKey' | 'attempts'
> {
  queue: string;
  temporary: boolean;
  /** Sample the backlog, and take no message. */
  observe: boolean;
  /** Seconds between samples. */
  interval: number;
  /** The first window where it cannot change, and how far to read ahead for other keys. */
  ceiling: number;
  streamStart: StreamStart;
}

/** What a session shares with those before and after it. */
export interface SessionContext {
  plan: Plan;
  limits: ReleaseLimits;
  state: QueueState;
  target: CopyTarget;
  /** The window where it cannot change: the ceiling, unless failures have filled that in an earlier session. */
  fixedWindow: number;
}

export interface SessionListener extends FlowListener {
  arrived(message: ConsumeMessage): void;
  decided(decision: Disposition, now: number): void;
  sample(sample: ConsumerSample): void;
  /** Twice a second or more. */
  polled(): void;
  /** The channel is of no more use. */
  broken(error: Error): void;
}

/** AMQP gives the prefetch count 16 bits. */
export const MAX_PREFETCH = 65_535;
/** The window stops growing for failed deliveries when the unacked bodies come to this. */
const MOST_HELD_BYTES = 256 * 2 ** 20;
/** Each widening of a fixed window hands all that is held back to the queue, so it is done in few steps. */
const WIDENING = 8;
/** At the first probe of an outage, so many more deliveries are taken, among which to choose probes. */
const FIRST_PROBE_CHOICE = 32;
/** How often a stop looks whether the work in flight has finished. */
const DRAIN_STEP_MS = 10;

/** One channel's life: broker → subscription → dispatcher → flow, and a sampler that watches. */
export class Session {
  readonly dispatcher: Dispatcher;
  readonly sampler: ConsumerSampler;
  private readonly subscription: Subscription;
  private readonly position: StreamPosition | undefined;
  /** What the window holds beyond the prefetch, so that deliveries outside the flow take no place from others. */
  private allowance = 0;
  private widening = false;
  private ended = false;

  constructor(
    private readonly channel: Channel,
    private readonly options: SessionOptions,
    private readonly context: SessionContext,
    backlog: number,
    private readonly listener: SessionListener,
  ) {
    const { plan, limits, state, target } = context;
    const { queue } = options;
    this.position = plan.stream ? new StreamPosition(state, options.streamStart, Date.now()) : undefined;

    this.subscription = new Subscription(
      channel,
      { ...plan, queue, consumerArguments: this.position?.consumerArguments ?? {} },
      plan.resizing === 'never' ? context.fixedWindow : this.window,
      { received: (message, now) => this.receive(message, now), failed: (error) => listener.broken(error) },
    );
    this.dispatcher = new Dispatcher(
      { ...options, ...plan, redelivers: !options.temporary },
      limits,
      target,
      new HeldAttempts(state.heldFailures, Date.now()),
      {
        released: (msg) => this.release(msg),
        failed: (problem, msg) => listener.failed(problem, msg),
        parked: (reason) => listener.parked(reason),
        decided: (delivery, decision, now) => this.record(delivery, decision, now),
        settled: (message, outcome) => this.settle(message, outcome),
        steppedAside: () => this.widenSoon(),
      },
    );
    // A stream counts all that it holds, read or not.
    const unread = (count: number): number => (plan.stream && !options.observe ? 0 : count);
    this.sampler = new ConsumerSampler(options.interval, unread(backlog), {
      gate: this.dispatcher.gate,
      limits,
      ready: () => channel.checkQueue(queue).then(({ messageCount }) => unread(messageCount)),
      waiting: () => this.dispatcher.line.available + this.dispatcher.line.blocked,
      polled: () => this.polled(),
      sample: (sample) => listener.sample(sample),
      failed: (error) => listener.broken(error),
    });
    this.dispatcher.gate.expected = this.sampler.backlog;
    limits.pacer.dropOverdue(performance.now());
  }

  /** Milliseconds for which the oldest message has been unacked. */
  heldFor(now: number): number {
    const [since = now] = this.subscription.acks.unsettled.values();
    return now - since;
  }

  /** Whether deliveries outside the flow fill a window that this session cannot widen. */
  get crowdedOut(): boolean {
    const { gate, line, aside } = this.dispatcher;
    const { acks } = this.subscription;
    const { plan, fixedWindow } = this.context;
    const most = plan.resizing === 'never' ? fixedWindow : MAX_PREFETCH;
    const full = acks.unsettled.size >= most || acks.bytes >= MOST_HELD_BYTES;
    return full && aside > 0 && !gate.inFlight.size && !line.available;
  }

  /** The fixed window with which a new session could read past the failures that fill this one's, if there is one. */
  get widerWindow(): number | undefined {
    const { plan, fixedWindow } = this.context;
    if (plan.resizing !== 'never' || !plan.lasting || !this.crowdedOut) return undefined;
    const { unsettled, bytes } = this.subscription.acks;
    const fitting = Math.floor((MOST_HELD_BYTES * unsettled.size) / bytes);
    const wider = Math.min(WIDENING * fixedWindow, MAX_PREFETCH, fitting);
    return wider >= 2 * fixedWindow || (wider === MAX_PREFETCH && wider > fixedWindow) ? wider : undefined;
  }

  subscribe(): Promise<void> {
    return this.subscription.start();
  }

  limitsChanged(): void {
    this.dispatcher.gate.reconsider();
    this.subscription.setTarget(this.window);
  }

  /** Gives the work in flight `graceMs` to finish, and closes the channel. */
  async close(graceMs: number): Promise<void> {
    const { gate, retries } = this.dispatcher;
    this.sampler.stop();
    gate.stop();
    const deadline = performance.now() + graceMs;
    while (gate.inFlight.size && performance.now() < deadline) {
      await new Promise((resolve) => setTimeout(resolve, DRAIN_STEP_MS));
    }
    await waitAtMost(retries.copied());
    if (this.ended) return;

    this.end();
    if (this.context.plan.handBack) await waitAtMost(this.subscription.handBack());
    // Closing the connection alone could overtake the last acks.
    await waitAtMost(this.channel.close());
  }

  /** Stops at once. The broker takes back all that is unsettled when the channel goes. */
  end(): void {
    if (this.ended) return;
    this.ended = true;
    this.sampler.stop();
    this.dispatcher.end();
    this.subscription.end();
    this.position?.record();
  }

  /** To find other keys, an ordered consumer reads far ahead. That also spares it most changes of subscription. */
  private get window(): number {
    return Math.min(MAX_PREFETCH, Math.max(this.context.limits.prefetch, this.readAhead) + this.allowance);
  }

  private get readAhead(): number {
    return this.options.orderKey ? this.options.ceiling : 0;
  }

  /** It doubles with each probe, which so reaches past a long run of bad messages that looks like an outage. */
  private get probeChoice(): number {
    const { outage, probes } = this.context.limits.breaker;
    const most = Math.max(FIRST_PROBE_CHOICE, this.options.ceiling);
    return outage ? Math.min(most, FIRST_PROBE_CHOICE * 2 ** (probes - 1)) : 0;
  }

  private receive(message: ConsumeMessage, now: number): void {
    this.listener.arrived(message);
    if (this.position && !this.position.received(message)) this.subscription.settle(message, 'ack');
    else this.dispatcher.receive(message, now);
  }

  private release(msg: DeliveryMessage): void {
    this.sampler.tally.released++;
    this.listener.released(msg);
  }

  private record(delivery: Delivery, decision: Disposition, now: number): void {
    this.sampler.tally.record(delivery, decision, now);
    if (decision.action === 'requeue' && isRefusal(decision)) this.sampler.refused(now);
    this.listener.decided(decision, now);
  }

  /** A stream has no reject. Its acks only ask for more. */
  private settle(message: ConsumeMessage, outcome: Outcome): void {
    this.position?.settled(message);
    this.subscription.settle(message, this.position ? 'ack' : outcome);
  }

  private polled(): void {
    this.position?.record();
    this.setAllowance(this.neededAllowance());
    this.listener.polled();
  }

  /** The window widens at once, and narrows only at a poll: each change is a new subscription. */
  private widenSoon(): void {
    if (this.widening) return;
    this.widening = true;
    queueMicrotask(() => {
      this.widening = false;
      if (!this.ended) this.setAllowance(Math.max(this.allowance, this.neededAllowance()));
    });
  }

  private neededAllowance(): number {
    const { line, aside } = this.dispatcher;
    const needed = aside + line.blockedByFailures + this.probeChoice;
    const inSteps = needed > this.readAhead / 2 ? 2 ** Math.ceil(Math.log2(needed)) : 0;
    return this.subscription.acks.bytes < MOST_HELD_BYTES ? inSteps : Math.min(inSteps, this.allowance);
  }

  private setAllowance(allowance: number): void {
    if (allowance === this.allowance) return;
    this.allowance = allowance;
    this.limitsChanged();
  }
}
