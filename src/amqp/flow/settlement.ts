/** From `msg.amqp` back to the claims that it stands for. */
import type { Message } from '../../messages';
import { describe, isRecord } from '../../values';
import { retryFor, type Decision } from '../../work/decision';
import type { Envelope } from '../types';
import { Claim } from './claim';
import { divide, labelOf, type Parts } from './sequences';

/**
 * Settles the deliveries whose work ends with `msg`, and returns their number. `by` is the id of the
 * node that has the message.
 */
export function settle(msg: Message, decision: Decision, by = ''): number {
  const { amqp } = msg;
  if (Array.isArray(amqp)) amqp.forEach(requireEnvelope);
  else requireEnvelope(amqp);

  // A part that came by no wire has not been seen yet.
  claimPart(msg, '');
  let settled = 0;
  for (const claim of followedClaimsOf(msg)) {
    claim.leftBy(by);
    settled += claim.decide(decision);
    claim.reconsider();
  }
  return settled;
}

/** Does what an ack node does that is set to Requeue. */
export function retryDelivery(msg: Message, reason: string): void {
  for (const claim of claimsOf(msg)) claim.decide(retryFor(reason));
}

/** The settings of the consumer node that `msg` came from, and where its message was first published. */
export function originOf(msg: Message): { settings: unknown; exchange: string; routingKey: string } | undefined {
  const origin = followedClaimsOf(msg)[0]?.origin;
  return (
    origin && { settings: origin.settings, exchange: origin.message.exchange, routingKey: origin.message.routingKey }
  );
}

/**
 * `unacked`: every delivery in `msg.amqp` is still in the flow. `returned`: the rest went back to their queue with no
 * decision. `gone`: one has been decided, or `msg` is no delivery.
 */
export function deliveryState(msg: Message): 'unacked' | 'returned' | 'gone' {
  const envelopes = envelopesOf(msg);
  const closed = envelopes.filter((envelope) => !claimOf(envelope));
  if (!envelopes.length || closed.some(({ token }) => !Claim.wasReturned(token))) return 'gone';
  return closed.length ? 'returned' : 'unacked';
}

/** Starts the ack timeout of the deliveries in `msg.amqp` again. */
export function keepAlive(msg: Message): void {
  for (const claim of claimsOf(msg)) claim.keepAlive(performance.now());
}

/** The open claims in `msg.amqp`. */
export function claimsOf({ amqp }: Message): Claim[] {
  if (Array.isArray(amqp)) return amqp.flatMap((envelope) => claimOf(envelope) ?? []);
  const claim = claimOf(amqp);
  return claim ? [claim] : [];
}

/** The open claims in `msg.amqp`, and those that were acked while another wire had their message. */
export function followedClaimsOf({ amqp }: Message): Claim[] {
  if (Array.isArray(amqp)) return amqp.flatMap((envelope: unknown) => followedClaimsOf({ amqp: envelope }));
  const claim = isEnvelope(amqp) && (Claim.find(amqp.token) ?? Claim.findAckedEarly(amqp.token));
  return claim ? [claim] : [];
}

/** If `msg` is a part that `sender` has just made, gives it tokens of its own. */
export function claimPart(msg: Message, sender: string): void {
  if (!msg.parts || !isParts(msg.parts)) return;
  const part = labelOf(msg.parts);
  const stale = envelopesOf(msg).filter((envelope) => envelope.part !== part && claimOf(envelope));
  if (!stale.length) return;

  const wholes = stale.map((envelope) => claimOf(envelope)!);
  const claims = divide(wholes, sender, msg.parts);
  rewrite(msg, (envelope) => {
    const claim = claims[stale.indexOf(envelope)] as Claim | undefined;
    return claim ? { ...envelope, token: claim.token, part } : envelope;
  });
}

/** Records the new `msg.parts` without dividing the claim. With a `claim`, the message belongs to that claim from now on. */
export function relabel(msg: Message, claim?: Claim): void {
  const part = isParts(msg.parts) ? labelOf(msg.parts) : undefined;
  rewrite(msg, (envelope) => {
    if (!claim && (part === undefined || part === envelope.part)) return envelope;
    return { ...envelope, token: claim?.token ?? envelope.token, ...(part && { part }) };
  });
}

export function envelopesOf({ amqp }: Message): Envelope[] {
  return (Array.isArray(amqp) ? (amqp as unknown[]) : [amqp]).filter(isEnvelope);
}

/** An envelope is replaced and never changed, since other messages may share it. */
function rewrite(msg: Message, replace: (envelope: Envelope) => Envelope): void {
  const each = (value: unknown): unknown => (isEnvelope(value) ? replace(value) : value);
  msg.amqp = Array.isArray(msg.amqp) ? msg.amqp.map(each) : each(msg.amqp);
}

function claimOf(envelope: unknown): Claim | undefined {
  return isEnvelope(envelope) ? Claim.find(envelope.token) : undefined;
}

function requireEnvelope(value: unknown): void {
  if (isEnvelope(value)) return;
  const found = isRecord(value) ? 'has no token' : `is ${describe(value)}`;
  throw new Error(`wire the consumer's first output here, and keep msg.amqp on the way: msg.amqp ${found}`);
}

function isEnvelope(value: unknown): value is Envelope {
  return isRecord(value) && typeof value.token === 'number';
}

function isParts(value: unknown): value is Parts {
  return isRecord(value) && value.id !== undefined && value.index !== undefined;
}
