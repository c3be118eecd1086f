/** What waits in a publisher's outbox, or in the local queues that it fills, by key and with the reason. */
import { ask, perform } from '../runtime';
import { NodeSection } from './node-section';
import { button, confirmingButton } from './section';
import './outbox.css';

interface Waiting {
  count: number;
  groups: { id?: string; routingKey?: string; count: number; reason: string }[];
  problem?: string;
  canResend: boolean;
}

export class OutboxSection extends NodeSection<Waiting> {
  private readonly resend = button('Try now', () => perform(this.id, 'resend').then(() => this.refresh())).hide();

  constructor(id: string) {
    super(id, 'headroom-outbox', 3);
    this.header.append(this.resend);
  }

  protected ask(): Promise<Waiting> {
    return ask(this.id, 'outbox');
  }

  protected draw({ count, groups, problem, canResend }: Waiting): void {
    this.resend.toggle(canResend);
    if (problem && !groups.some(({ reason }) => reason === problem)) this.note(problem);
    if (!count && !problem) this.note('Nothing waits.');

    const list = $('<ul class="headroom-list">').appendTo(this.body);
    for (const { id, routingKey, count, reason } of groups) {
      const key = routingKey === '' ? 'No key' : (routingKey ?? 'Other keys');
      const title = $('<b>').text(`${key}: ${count.toLocaleString()}`);
      const remove = id === undefined ? [] : confirmingButton('Delete', () => this.discard(id));
      $('<li>').append(remove, title, $('<small>').text(reason)).appendTo(list);
    }
    const unlisted = groups.reduce((rest, group) => rest - group.count, count);
    if (unlisted) this.note(`${unlisted.toLocaleString()} more wait under other keys.`);
  }

  private async discard(id: string): Promise<void> {
    await perform(this.id, 'discard', { id });
    await this.refresh();
  }
}
