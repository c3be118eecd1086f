/** The messages that a consumer has given up, and a button that puts them back. */
import { isTime } from '../../../src/messages/time';
import { momentText } from '../chart/clock';
import { ask, perform } from '../runtime';
import { NodeSection } from './node-section';
import { button } from './section';

interface ParkedList {
  queue: string;
  count: number;
  messages: { reason?: string; attempts?: number; routingKey?: string; timestamp?: number; preview?: string }[];
}

export class ParkedSection extends NodeSection<ParkedList> {
  private readonly putBack = button('Put back', () => perform(this.id, 'unpark').then(() => this.reread())).hide();
  private listed: ParkedList | undefined;

  constructor(id: string) {
    super(id, 'headroom-parked', 3);
    this.header.append(this.putBack);
  }

  /** Reading the messages takes them from the broker and returns them, so it is done only when their count changes. */
  protected async ask(): Promise<ParkedList> {
    const counted = await ask<ParkedList>(this.id, 'parked', { limit: '0' });
    if (counted.count !== this.listed?.count) this.listed = counted.count ? await ask(this.id, 'parked') : counted;
    return this.listed!;
  }

  protected draw({ queue, count, messages }: ParkedList): void {
    this.putBack.toggle(count > 0);
    if (!count) return this.note('Nothing is parked.');
    this.note(`${count} from ${queue}${messages.length < count ? `, of which the first ${messages.length}:` : ''}`);
    $('<ul class="headroom-list">').append(messages.map(itemOf)).appendTo(this.body);
  }

  private reread(): Promise<void> {
    this.listed = undefined;
    return this.refresh();
  }
}

function itemOf({ reason, attempts, routingKey, timestamp, preview }: ParkedList['messages'][number]): JQuery {
  const tries = attempts ? `${attempts} attempt${attempts === 1 ? '' : 's'}` : '';
  return $('<li>').append(
    $('<time>').text(isTime(timestamp) ? momentText(timestamp) : ''),
    $('<b>').text(reason || 'No reason was given'),
    $('<small>').text([routingKey, tries].filter(Boolean).join(' · ')),
    $('<samp>')
      .text(preview ?? '')
      .attr('title', preview ?? ''),
  );
}
