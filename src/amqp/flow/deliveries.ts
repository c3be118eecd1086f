/** The flow's side of the engine: it turns jobs into Node-RED messages, and their claims into decisions. */
import { reasonOf } from '../../values';
import { retryFor, type Decision } from '../../work/decision';
import type { Flow } from '../../work/dispatcher';
import { InOrder } from '../../work/in-order';
import type { Job, Keys } from '../../work/job';
import type { Delivery, Failure, QueueMessage } from '../../work/source';
import { digestOf, readQueueMessage, type BodyFormat, type Incoming } from '../incoming';
import type { DeliveryMessage } from '../types';
import { Claim, newToken } from './claim';

export interface FlowOptions {
  ack: 'manual' | 'receipt';
  /** Seconds. */
  ackTimeout: number;
  body: BodyFormat;
  /** The message property that holds each key that is in use. */
  keyPaths: Keys;
  /** Whether an unacked message comes again after the connection has gone. A temporary queue goes with it. */
  redelivers: boolean;
  /** The consumer node's, by which a publisher notices that it feeds the same queue. */
  settings: unknown;
}

export interface FlowHost {
  send(msg: DeliveryMessage): void;
  property(msg: DeliveryMessage, path: string): unknown;
  /** For Catch and the log: the consumer itself has failed a delivery. */
  failed(problem: string, msg: DeliveryMessage): void;
  parked(failure: Failure, msg: DeliveryMessage): void;
  /** The work on a delivery has ended in a failure. */
  workFailed(): void;
}

/** A longer key is replaced by its digest, so that a million of them fit into memory. */
const MAX_KEY_LENGTH = 100;

export class DeliveryFlow implements Flow {
  readonly readKeys: Flow['readKeys'];
  /** A body that is compressed or long is read over several turns of the event loop. Later messages must not overtake it. */
  private readonly sends = new InOrder();
  /** Jobs whose payload could not be read or sent. Catch gets their bytes. */
  private readonly unreadable = new WeakSet<Job>();
  private missing: keyof Keys | undefined;

  constructor(
    private readonly options: FlowOptions,
    private readonly host: FlowHost,
  ) {
    if (Object.keys(options.keyPaths).length) this.readKeys = (delivery) => this.keysOf(delivery);
  }

  /** The key that the last delivery lacked. */
  get missingKey(): keyof Keys | undefined {
    return this.missing;
  }

  start(job: Job, finish: (job: Job, decision: Decision) => void): void {
    const { settings, redelivers } = this.options;
    const owner = (decision: Decision): number => {
      finish(job, decision);
      if (decision.action === 'requeue' || decision.action === 'park') this.host.workFailed();
      return 1;
    };
    const claim = new Claim(owner, { settings, redelivers, message: job.delivery.message });
    job.work = claim;
    this.sends.run(() => this.send(job, claim));
  }

  timedOut(job: Job): void {
    const claim = job.work as Claim;
    const { ackTimeout } = this.options;
    const node = claim.awaitedNode?.name;
    const advice = node ? `check ${node}, which has not answered` : 'end every path in an ack node';
    this.fail(job, claim, `${advice}: a delivery was not settled in ${ackTimeout} s`);
  }

  parked(job: Job, failure: Failure): void {
    this.report(job, (msg) => {
      msg.amqp.attempt = failure.attempts;
      this.host.parked(failure, msg);
    });
  }

  private send(job: Job, claim: Claim): void | Promise<void> {
    try {
      const incoming = readQueueMessage(job.delivery.message, this.options.body);
      if (!(incoming instanceof Promise)) return this.sendRead(job, claim, incoming);
      return incoming.then(
        (read) => this.sendRead(job, claim, read),
        (error) => this.failToRead(job, claim, error),
      );
    } catch (error) {
      this.failToRead(job, claim, error);
    }
  }

  private sendRead(job: Job, claim: Claim, incoming: Incoming): void {
    if (!claim.isOpen) return;
    try {
      this.host.send(messageOf(job, job.delivery.message, incoming, claim.token));
    } catch (error) {
      this.unreadable.add(job);
      return this.fail(job, claim, `a delivery could not be sent into the flow: ${reasonOf(error)}`);
    }
    if (this.options.ack === 'receipt') claim.ackOnReceipt();
  }

  private failToRead(job: Job, claim: Claim, error: unknown): void {
    this.unreadable.add(job);
    this.fail(job, claim, `check Payload, or the sender: a body cannot be read: ${reasonOf(error)}`);
  }

  private fail(job: Job, claim: Claim, reason: string): void {
    if (!claim.isOpen) return;
    this.report(job, (msg) => this.host.failed(reason, msg));
    claim.decide(retryFor(reason));
  }

  /** The message for Catch settles nothing, so an ack node after Catch does not count the failure again. */
  private report(job: Job, tell: (msg: DeliveryMessage) => void): void {
    const { attempts, redelivered, delivery } = job;
    const incoming = readLeniently(delivery.message, this.unreadable.has(job) ? 'buffer' : this.options.body);
    void Promise.resolve(incoming).then((read) =>
      tell(messageOf({ attempts, redelivered }, delivery.message, read, newToken())),
    );
  }

  /** A body that cannot be read may still have its keys in the routing key or a header. */
  private keysOf(delivery: Delivery): Keys | Promise<Keys> {
    const pick = (incoming: Incoming): Keys => {
      const msg = messageOf(delivery, delivery.message, incoming, 0);
      const keys: Keys = {};
      this.missing = undefined;
      for (const [name, path] of Object.entries(this.options.keyPaths) as [keyof Keys, string][]) {
        const value = this.host.property(msg, path);
        // Messages whose id is null or empty are not repeats of each other.
        if (value === undefined || (name === 'unique' && (value === null || value === ''))) this.missing = name;
        else keys[name] = keyText(value);
      }
      return keys;
    };
    const incoming = readLeniently(delivery.message, this.options.body);
    return incoming instanceof Promise ? incoming.then(pick) : pick(incoming);
  }
}

/** The message with its payload if that can be read, and else with its bytes. */
export function readLeniently(message: QueueMessage, format: BodyFormat): Incoming | Promise<Incoming> {
  const asBytes = (): Incoming | Promise<Incoming> =>
    format === 'buffer' ? { payload: message.content, properties: {}, original: {} } : readLeniently(message, 'buffer');
  try {
    const incoming = readQueueMessage(message, format);
    return incoming instanceof Promise ? incoming.catch(asBytes) : incoming;
  } catch {
    return asBytes();
  }
}

function messageOf(
  { attempts, redelivered }: Pick<Job, 'attempts' | 'redelivered'>,
  { exchange, routingKey }: QueueMessage,
  { payload, properties, original }: Incoming,
  token: number,
): DeliveryMessage {
  const amqp = { token, redelivered, attempt: attempts + 1, exchange, properties, original };
  return { payload, topic: routingKey, amqp, _msgid: undefined };
}

/** 7 and "7" are one key. */
function keyText(value: unknown): string {
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  return text.length > MAX_KEY_LENGTH ? digestOf(Buffer.from(text)) : text;
}
