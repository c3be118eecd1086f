import { randomUUID } from 'node:crypto';
import type { LocalBroker } from '../../disk/local-broker';
import { DIRECT_REPLY_TO, type Outgoing } from '../../messages/queue';
import type { LinkListener, RequestLink } from './requester';

/** Puts requests into a queue on this machine. Their replies come back in memory. */
export class LocalRequestLink implements RequestLink {
  private readonly address = `${DIRECT_REPLY_TO}.${randomUUID()}`;
  private readonly stopListening: () => void;
  private readonly release: () => Promise<void>;

  constructor(
    private readonly broker: LocalBroker,
    private readonly listener: LinkListener,
  ) {
    const { store } = broker;
    this.stopListening = broker.awaitReplies(this.address, (reply) => listener.replied(reply));
    this.release = store.use({
      stateChanged: () => (store.fault ? listener.lost(store.fault, true) : listener.connected()),
    });
  }

  /** A store that has a fault refuses a request at once, and says why. */
  get isConnected(): boolean {
    return this.broker.store.isOpen || this.broker.store.fault !== undefined;
  }

  send(id: string, request: Outgoing): void {
    const { broker } = this;
    request.properties.replyTo = this.address;
    broker
      .publish(request)
      .catch((error) => this.listener.failed(id, `The request was not sent: ${broker.explain(error)}`));
  }

  close(): Promise<void> {
    this.stopListening();
    return this.release();
  }
}
