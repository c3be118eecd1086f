import type { ChannelModel } from 'amqplib';
import type { Results } from '../../messages';
import { vhostOf, type Broker } from '../broker';
import { Connection } from '../connection';
import type { Consumer, SampleListener, SamplingOptions } from '../types';
import { captureHeaders } from '../wire';
import { Breaker } from './breaker';
import { majorVersion } from './channels';
import { Copier } from './copier';
import { isRefusal, type Disposition } from './disposition';
import type { FlowListener } from './dispatcher';
import type { ReleaseLimits } from './gate';
import { Pacer } from './pacer';
import { planFor, type Plan, type PlanOptions } from './plan';
import { progressOf, type Progress, type SideState } from './progress';
import { Session, type SessionOptions } from './session';
import { SideQueues } from './side-queues';
import { freshState, type QueueState } from './state';
import { Topology, type Prepared, type TopologyOptions } from './topology';

export interface ConsumerOptions extends SamplingOptions, SessionOptions, TopologyOptions, PlanOptions {
  /** Shown in the broker's list of connections. */
  name: string;
}

export interface ConsumerListener extends Pick<SampleListener, 'sample'>, FlowListener {
  /** Twice a second or more, while connected. */
  progress(progress: Progress): void;
  /** The queue has been looked at, on a new connection. */
  prepared(prepared: Prepared, plan: Plan): void;
  lost(error: Error, isFirst: boolean): void;
}

/** Work in flight has this long to finish after `stop`. */
const STOP_GRACE_MS = 2000;
/**
 * By default RabbitMQ closes a channel that has held a message for 30 minutes. Before that, the consumer lets the work in
 * flight finish and changes the channel itself.
 */
const REOPEN = { afterMs: 25 * 60_000, graceMs: 60_000 };
/** With no controller to slow it, the consumer pauses this long after a refusal that names no time. */
const REFUSAL_PAUSE_SECONDS = 0.1;
/** How often the parked queue is counted. While there is none, each try costs a line in the broker's log. */
const COUNT_EVERY_MS = { existing: 2000, missing: 600_000 };

/** A consumer of a real queue. It keeps a connection, and on that a session. */
export class QueueConsumer implements Consumer {
  readonly sideQueues: SideQueues;
  /** Since the node started. */
  readonly results: Results = { accepted: 0, refused: 0, failed: 0 };
  private readonly limits: ReleaseLimits;
  private readonly topology: Topology;
  private readonly copier: Copier;
  private wantedPrefetch: number;
  private fixedWindow: number;
  private nextSample: number | undefined;
  private plan: Plan | undefined;
  private connection: Connection | undefined;
  private session: Session | undefined;
  private leaving: Promise<unknown> = Promise.resolve();
  private countedAt = -Infinity;

  constructor(
    private readonly broker: Broker,
    private readonly options: ConsumerOptions,
    /** Changed in place, or replaced when it is about another queue. */
    public state: QueueState | undefined,
    private readonly listener: ConsumerListener,
  ) {
    const { prefetch, rateLimit, name } = options;
    this.wantedPrefetch = prefetch;
    this.fixedWindow = options.ceiling;
    this.limits = { prefetch, pacer: new Pacer(rateLimit ?? Infinity), breaker: new Breaker(), pausedUntil: 0 };
    this.topology = new Topology(options);
    this.copier = new Copier(broker, `${name} (retries)`);
    this.sideQueues = new SideQueues(options, this.copier);
  }

  start(): void {
    if (this.connection) return;
    const connection: Connection = new Connection(this.broker, this.options.name, {
      open: (model, fail) => this.open(model, fail, () => connection === this.connection),
      lost: (error, isFirst) => {
        if (connection !== this.connection) return;
        this.session?.end();
        this.session = undefined;
        this.listener.lost(error, isFirst);
      },
    });
    this.connection = connection;
  }

  stop(): void {
    this.leave(STOP_GRACE_MS);
  }

  async close(): Promise<void> {
    this.topology.close();
    this.leave(0);
    await this.leaving;
    await this.copier.close();
  }

  setPrefetch(prefetch: number): void {
    this.wantedPrefetch = prefetch;
    this.limits.prefetch = this.plan?.resizing === 'never' ? Math.min(prefetch, this.options.ceiling) : prefetch;
    this.session?.limitsChanged();
  }

  setRateLimit(limit: number | null): void {
    this.limits.pacer.setRate(limit ?? Infinity, performance.now());
    this.session?.limitsChanged();
  }

  /** A controller that follows the results wants its next sample after this many seconds, or has let go. */
  setNextSample(seconds: number | undefined): void {
    this.nextSample = seconds;
    if (seconds !== undefined) this.session?.sampler.shorten(seconds);
  }

  private async open(model: ChannelModel, fail: (error: Error) => void, isCurrent: () => boolean): Promise<void> {
    const { options, sideQueues } = this;
    let lost = false;
    model.once('close', () => (lost = true));
    // The last session still has a say in the state, and may hold an exclusive or temporary queue.
    await this.leaving;

    const state = this.stateFor(model);
    const prepared = await this.topology.prepare(model, state);
    const plan = (this.plan = planFor(prepared, options, majorVersion(model)));
    if (prepared.createdQueue) Object.assign(state, { unused: true, stream: undefined });
    sideQueues.replicated = prepared.traits.type !== 'classic';
    this.setPrefetch(this.wantedPrefetch);
    this.listener.prepared(prepared, plan);

    // Neither is needed for consuming, and the user may lack the rights.
    if (!options.observe && !options.temporary) await sideQueues.routes.rebind(model).catch(() => {});
    this.countedAt = -Infinity;
    this.countParked(model);
    await this.openSession(model, fail, () => isCurrent() && !lost);
  }

  private async openSession(model: ChannelModel, fail: (error: Error) => void, isLive: () => boolean): Promise<void> {
    const { options, listener, limits } = this;
    const [plan, state] = [this.plan!, this.state!];
    const channel = (await model.createChannel()).on('error', fail);
    const { messageCount } = await channel.checkQueue(options.queue);
    if (!isLive()) return;

    const polled = (): void => {
      listener.progress(progressOf(session, limits, state, this.sideState()));
      this.countParked(model);
      const window = this.nextWindow(session);
      if (window === undefined) return;
      this.fixedWindow = window;
      session
        .close(REOPEN.graceMs)
        .then(() => (isLive() ? this.openSession(model, fail, isLive) : undefined))
        .catch(fail);
    };
    const session: Session = new Session(
      channel,
      options,
      { plan, limits, state, target: this.sideQueues, fixedWindow: this.fixedWindow },
      messageCount,
      {
        released: (msg) => listener.released(msg),
        failed: (problem, msg) => listener.failed(problem, msg),
        sample: (sample) => listener.sample(sample),
        parked(reason) {
          state.lastParkReason = reason;
          listener.parked(reason);
        },
        arrived(message) {
          captureHeaders(model, message);
          state.unused = false;
        },
        decided: (decision, now) => this.count(decision, now),
        polled,
        broken: fail,
      },
    );
    this.session = session;
    if (this.nextSample !== undefined) session.sampler.shorten(this.nextSample);
    if (options.observe) state.unused &&= messageCount === 0;
    else await session.subscribe();
    if (isLive()) polled();
  }

  /** If a session is to make way for another, the fixed window of that one. */
  private nextWindow(session: Session): number | undefined {
    const { ackTimeout, ceiling } = this.options;
    const overdue = session.heldFor(performance.now()) >= REOPEN.afterMs && 1000 * ackTimeout < REOPEN.afterMs;
    if (!overdue) return session.widerWindow;
    return session.dispatcher.aside ? this.fixedWindow : ceiling;
  }

  private sideState(): SideState {
    return { parked: this.sideQueues.parkedCount ?? 0, blocked: this.copier.blocked };
  }

  private stateFor(model: ChannelModel): QueueState {
    const { stem, temporary } = this.options;
    const cluster = model.connection.serverProperties.cluster_name;
    const subject = JSON.stringify([cluster, vhostOf(this.broker.urls[0]), stem]);
    if (this.state?.subject !== subject) this.state = freshState(subject);
    if (temporary) this.state.bindings = [];
    return this.state;
  }

  private count(decision: Disposition, now: number): void {
    const { results, limits } = this;
    if (decision.action !== 'requeue') return void results.accepted++;
    if (!isRefusal(decision)) return void results.failed++;
    results.refused++;
    if (this.nextSample !== undefined) return;
    limits.pausedUntil = Math.max(limits.pausedUntil, now + 1000 * (decision.retryAfter ?? REFUSAL_PAUSE_SECONDS));
  }

  private countParked(model: ChannelModel): void {
    const now = performance.now();
    const every = this.sideQueues.parkedCount === undefined ? COUNT_EVERY_MS.missing : COUNT_EVERY_MS.existing;
    if (now - this.countedAt < every) return;
    this.countedAt = now;
    this.sideQueues.count(model).catch(() => {});
  }

  private leave(graceMs: number): void {
    const { connection, session } = this;
    this.connection = this.session = undefined;
    const goodbye = async (): Promise<void> => {
      await session?.close(graceMs);
      await connection?.close();
    };
    this.leaving = Promise.all([this.leaving, goodbye()]).then(() => {});
  }
}
