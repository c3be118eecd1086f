/**
 * Consumers that another has taken over from, but that still have messages. When its node dies, a quorum queue takes back
 * the messages of a live consumer, and not those of a cancelled one. So each stays until its last message is settled, and
 * its acks wait until it is cancelled, or it would be sent more.
 */
export class RetiredConsumers {
  /** By consumer tag. */
  private readonly unsettled = new Map<string, number>();
  private readonly cancelling = new Set<string>();

  /** `cancel` must not reject. */
  constructor(private readonly cancel: (consumerTag: string) => Promise<void>) {}

  /** The tags of those that are not being cancelled yet. */
  get live(): string[] {
    return [...this.unsettled.keys()].filter((consumerTag) => !this.cancelling.has(consumerTag));
  }

  has(consumerTag: string): boolean {
    return this.unsettled.has(consumerTag);
  }

  /** Changes the count of a consumer's unsettled messages, if it is retired. */
  count(consumerTag: string, change: 1 | -1): void {
    const before = this.unsettled.get(consumerTag);
    if (before !== undefined) this.set(consumerTag, before + change);
  }

  set(consumerTag: string, unsettled: number): void {
    this.unsettled.set(consumerTag, unsettled);
    if (unsettled > 0 || this.cancelling.has(consumerTag)) return;
    this.cancelling.add(consumerTag);
    void this.cancel(consumerTag).then(() => {
      this.unsettled.delete(consumerTag);
      this.cancelling.delete(consumerTag);
    });
  }
}
