import type { Message } from '../../messages';
import type { Outgoing } from '../../messages/queue';
import type { OutboxEntry } from './entry';

/** What a publisher needs to know about the deliveries that flow messages come from. */
export interface Deliveries {
  /** `unacked`: its queue still has it. `returned`: it went back unsettled, and comes again. `gone`: anything else. */
  stateOf(msg: Message): 'unacked' | 'returned' | 'gone';
  /** Starts its ack timeout again. */
  keepAlive(msg: Message): void;
  /** Hands it back to its consumer, to be tried again later. */
  retry(msg: Message, reason: string): void;
}

export interface PublisherOptions {
  nodeId: string;
  /** The routing key of every message, or nothing if each has its own. */
  fixedKey: string;
  isBroadcast: boolean;
  /** An outbox that version 0.2.0 has left. */
  legacyFolder: string | undefined;
}

export interface PublisherListener {
  confirmed(msg: Message): void;
  /** A stored message is given up. Any other rejects the promise of `publish`. */
  failed(reason: string, msg: Message): void;
  /** For Catch, about a message that is kept. */
  notice(text: string, msg: Message): void;
  /** The state or one of the counts has changed. */
  changed(): void;
  warn(text: string): void;
}

/** Messages that wait for the same reason. */
export interface WaitingGroup {
  /** Names the group to `discard`. A group without one cannot be discarded. */
  id?: string;
  /** Absent if they have several, or are too many to look at. */
  routingKey?: string;
  count: number;
  reason: string;
}

export interface PublisherState {
  /** `failing`: the user must change something. `delayed`: it should pass by itself. `idle`: it has not needed the broker yet. */
  health: 'idle' | 'working' | 'delayed' | 'failing';
  /** What holds messages up, with the setting to change first. */
  problem?: string;
  /** Why the outbox cannot be used, so that messages wait in memory. */
  storeFault?: string;
  isConnected: boolean;
  waiting: number;
  /** The messages that were dropped to make room, as the user chose. */
  dropped?: number;
}

/** What the publisher node drives, on RabbitMQ or on this machine. */
export interface Publishing {
  readonly state: PublisherState;
  /** The disk space that its waiting messages take. */
  readonly outboxBytes: number | undefined;
  /** Resolves when the message is confirmed or is on disk. Rejects if it is not kept. */
  publish(msg: Message, outgoing: Outgoing): Promise<void>;
  waitingGroups(): Promise<WaitingGroup[]>;
  /** Tries what is held again, without waiting for its pause to end. */
  retryNow(): void;
  /** Deletes the messages of a group, and returns how many those were. */
  discard(id: string): Promise<number>;
  /** Resolves with the number of messages that stay on disk, and with the messages that could not be stored. */
  close(): Promise<{ stored: number; unstored: Message[] }>;
}

export interface Refusal {
  /** The broker would refuse this message again, or all with its key, or all of this publisher. */
  of: 'message' | 'key' | 'all';
  reason: string;
  /** Some of the exchange's queues may have taken it. */
  mayHaveArrived?: boolean;
}

/** Exactly one of the first four follows each `send`. */
export interface SenderListener {
  confirmed(entry: OutboxEntry): void;
  refused(entry: OutboxEntry, refusal: Refusal): void;
  /** It cannot be encoded. */
  failed(entry: OutboxEntry, reason: string): void;
  /** The broker has not answered, and will not. */
  returned(entry: OutboxEntry): void;
  /** The state has changed, or there may be room. */
  changed(): void;
  /** Once for each outage. */
  lost(reason: string): void;
}

/** The link to the broker. It holds only the messages that are in flight. */
export interface Sender {
  readonly state: { phase: 'idle' | 'connecting' | 'open' | 'blocked' | 'away'; fault?: string };
  readonly inFlight: number;
  /** Ends the phase `idle`. */
  connect(): void;
  /** Whether this message may be sent now. Without one, whether any may. */
  admits(entry?: OutboxEntry): boolean;
  send(entry: OutboxEntry): void;
  /** Returns what is in flight at once. */
  close(): Promise<void>;
}
