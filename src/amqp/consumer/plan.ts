/** How to consume a queue safely, given what kind it is. */
import { DEAD_LETTER_EXCHANGE, DEFAULT_DELIVERY_LIMIT, SINGLE_ACTIVE } from './inspect';
import type { Resizing } from './subscription';
import type { Prepared } from './topology';

export interface PlanOptions {
  temporary: boolean;
  exclusive: boolean;
  singleActive: boolean;
  ordered: boolean;
  parkCopy: boolean;
}

export interface Plan {
  stream: boolean;
  resizing: Resizing;
  /** Whether the queue outlasts a moment with no consumer. */
  lasting: boolean;
  retire: boolean;
  exclusive: boolean;
  /** Retries keep their message unacked. */
  inPlace: boolean;
  parkCopy: boolean;
  /** The returns after which a message is exchanged for a copy. */
  renewAt: number;
  /** Whether to nack what is unsettled before a close. */
  handBack: boolean;
  /** Settings that this queue does not honour, with advice. */
  warnings: string[];
}

/**
 * A policy can set a delivery limit that cannot be seen, and 3 and 5 are common ones. A copy goes to the end of the queue,
 * so it is made this early only where nothing asks for order.
 */
const RETURNS_WHERE_UNORDERED = 3;

export function planFor({ traits, unapplied }: Prepared, options: PlanOptions, majorVersion: number): Plan {
  const { type, declaration, deliveryLimit } = traits;
  const stream = type === 'stream';
  const quorum = type === 'quorum';
  const singleActive = options.singleActive || declaration?.arguments[SINGLE_ACTIVE] === true;
  const exclusive = options.exclusive && type === 'classic';

  let resizing: Resizing = declaration ? 'overlap' : 'verify';
  if (stream || singleActive || exclusive) resizing = 'never';

  const warnings: string[] = [];
  if (unapplied.length) warnings.push(`use a policy: the existing queue ignores ${unapplied.join(', ')}`);
  if (options.exclusive && !exclusive && !singleActive) {
    warnings.push(`untick Exclusive: a ${quorum ? 'quorum queue' : 'stream'} ignores it`);
  }

  // Half the limit leaves room for closes that come before the copy is confirmed.
  let renewAt = Math.max(1, Math.ceil(Math.min(deliveryLimit, DEFAULT_DELIVERY_LIMIT) / 2));
  if (!options.ordered && !singleActive) renewAt = Math.min(renewAt, RETURNS_WHERE_UNORDERED);

  return {
    stream,
    resizing,
    lasting: !options.temporary && !declaration?.autoDelete,
    retire: quorum,
    exclusive,
    inPlace: options.ordered || options.temporary || stream,
    // A reject keeps nothing where the dead-letter exchange that the user counts on is known to be missing.
    parkCopy: options.parkCopy || stream || unapplied.includes(DEAD_LETTER_EXCHANGE),
    renewAt: quorum ? renewAt : Infinity,
    // RabbitMQ 3 counts a nack as it does a close, and would give a standby later messages first.
    handBack: quorum && majorVersion >= 4,
    warnings,
  };
}
