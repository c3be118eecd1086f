/** How to consume a queue safely, given what kind it is. */
import { DEAD_LETTER_EXCHANGE, SINGLE_ACTIVE } from './inspect';
import type { Prepared } from './topology';

export interface PlanOptions {
  exclusive: boolean;
  singleActive: boolean;
  /** Order by is set. */
  ordered: boolean;
  parkCopy: boolean;
}

export interface Plan {
  stream: boolean;
  replicated: boolean;
  exclusive: boolean;
  singleActive: boolean;
  /** The order of the queue matters, and the queue may have a delivery limit. */
  keepsOrder: boolean;
  /**
   * The window cannot be changed by a second subscription. That one would be refused, wait behind a standby, start
   * elsewhere in a stream, or get the messages of a quorum queue out of order.
   */
  fixedWindow: boolean;
  /** The queue would go, or might, with its last consumer. */
  autoDelete: boolean;
  parkCopy: boolean;
  /** A rejected message may go to a dead-letter exchange, and sending it back for that pushes no other one out. */
  rejectsThroughQueue: boolean;
  /** Settings that this queue does not honour, with advice. */
  warnings: string[];
}

export function planFor({ traits: { type, declaration }, unapplied }: Prepared, options: PlanOptions): Plan {
  const queueArguments = declaration?.arguments ?? {};
  const stream = type === 'stream';
  const singleActive = options.singleActive || queueArguments[SINGLE_ACTIVE] === true;
  const exclusive = options.exclusive && type !== 'quorum' && !stream;
  const keepsOrder = (options.ordered || singleActive) && type !== 'classic' && !stream;
  const hasLengthLimit = 'x-max-length' in queueArguments || 'x-max-length-bytes' in queueArguments;

  const warnings: string[] = [];
  if (unapplied.length) warnings.push(`use a policy: the existing queue ignores ${unapplied.join(', ')}`);
  if (options.exclusive && !exclusive && !singleActive) {
    warnings.push(`untick Exclusive: a ${stream ? 'stream' : 'quorum queue'} ignores it`);
  }

  return {
    stream,
    replicated: type !== 'classic',
    exclusive,
    singleActive,
    keepsOrder,
    fixedWindow: keepsOrder || stream || singleActive || exclusive || !declaration,
    autoDelete: declaration?.autoDelete ?? !stream,
    // A reject keeps nothing where the dead-letter exchange that the user counts on is known to be missing.
    parkCopy: options.parkCopy || stream || unapplied.includes(DEAD_LETTER_EXCHANGE),
    rejectsThroughQueue: !stream && (DEAD_LETTER_EXCHANGE in queueArguments || !hasLengthLimit),
    warnings,
  };
}
