/** The messages that a consumer has given up or will try again, and what an operator can do with the parked ones. */
import { isTime } from '../../../src/messages/time';
import { momentText } from '../chart/clock';
import { ask, perform } from '../runtime';
import { NodeSection } from './node-section';
import { button, confirmingButton } from './section';
import './parked.css';

interface Summary {
  id: string;
  reason: string;
  attempts: number;
  routingKey: string;
  timestamp?: number;
  preview: string;
}

interface ParkedList {
  queue: string;
  count: number;
  /** Changes whenever this consumer parks a message, or an operator changes one. */
  revision: number;
  messages: Summary[];
  retrying: { count: number; messages: Summary[] };
}

interface ParkedMessage extends Omit<Summary, 'preview'> {
  answer?: string;
  properties: object;
  /** The body, if it is text. */
  text?: string;
  base64?: string;
}

/** Another consumer of the queue can change the list and leave its count the same. */
const LIST_AGAIN_MS = 60_000;

export class ParkedSection extends NodeSection<ParkedList> {
  private readonly putBack = button('Put back', () => this.act('unpark'))
    .attr('title', 'Retry all parked messages')
    .hide();
  /** It lies outside the body, so that a new list does not undo an edit. */
  private readonly opened = $('<div class="headroom-opened">').hide().insertBefore(this.body);
  private listed: { stamp: string; at: number; messages: Summary[] } | undefined;

  constructor(id: string) {
    super(id, 'headroom-parked', 3);
    this.header.append(this.putBack);
  }

  /** To list the messages takes them from the broker and returns them, so it is done only when they may have changed. */
  protected async ask(): Promise<ParkedList> {
    const state = await this.askFor({ limit: '0' });
    const [stamp, at] = [`${state.count} ${state.revision}`, performance.now()];
    if (this.listed?.stamp !== stamp || at - this.listed.at > LIST_AGAIN_MS) {
      this.listed = { stamp, at, messages: state.count ? (await this.askFor({})).messages : [] };
    }
    return { ...state, messages: this.listed.messages };
  }

  protected draw({ queue, count, messages, retrying }: ParkedList): void {
    const shown = (total: number, { length }: Summary[]): string =>
      length && length < total ? `, of which ${length} are shown` : '';
    this.putBack.toggle(count > 0);
    this.note(count ? `${count} from ${queue}${shown(count, messages)}` : 'Nothing is parked.');
    this.list(messages.map((message) => itemOf(message).append(this.buttonsFor(message.id))));
    if (!retrying.count) return;
    this.note(`${retrying.count} waiting for a retry${shown(retrying.count, retrying.messages)}`);
    this.list(retrying.messages.map(itemOf));
  }

  private async askFor(argument: Record<string, string>): Promise<ParkedList> {
    const answer = await ask<ParkedList | { problem: string }>(this.id, 'parked', argument);
    if (!('problem' in answer)) return answer;
    this.listed = undefined;
    this.putBack.hide();
    throw new Error(`The parked messages cannot be listed. ${answer.problem}`);
  }

  private list(items: JQuery[]): void {
    if (items.length) $('<ul class="headroom-list">').append(items).appendTo(this.body);
  }

  private buttonsFor(id: string): JQuery {
    return $('<div class="headroom-buttons">').append(
      button('Open', async () => this.open(await ask(this.id, 'parked-message', { id }))),
      button('Retry', () => this.act('retry-parked', { id })),
      confirmingButton('Delete', () => this.act('delete-parked', { id }), 'Delete for good?'),
    );
  }

  private open({ id, reason, answer, properties, text, base64 }: ParkedMessage): void {
    const field = $('<textarea rows="10" spellcheck="false" aria-label="Body">').val(text ?? base64!);
    const before = field.val();
    const save = async (): Promise<void> => {
      if (field.val() !== before)
        await perform(this.id, 'edit-parked', { id, [text === undefined ? 'base64' : 'text']: field.val() });
    };
    const block = (label: string, content?: string): JQuery[] =>
      content ? [$('<small>').text(label), $('<pre>').text(content)] : [];
    const buttons = $('<div class="headroom-buttons">').append(
      button('Save and retry', () => save().then(() => this.act('retry-parked', { id }))),
      button('Save', () => save().then(() => this.reread())),
      button('Close', () => this.opened.empty().hide()),
    );
    this.opened.empty().show();
    this.opened.append(
      $('<b>').text(reason),
      block("The service's answer", answer),
      block('Properties', JSON.stringify(properties)),
    );
    this.opened.append($('<small>').text(text === undefined ? 'Body, in Base64' : 'Body'), field, buttons);
    this.opened[0].scrollIntoView({ block: 'nearest' });
  }

  private async act(action: string, argument?: object): Promise<void> {
    await perform(this.id, action, argument);
    await this.reread();
  }

  private reread(): Promise<void> {
    this.opened.empty().hide();
    this.listed = undefined;
    return this.refresh();
  }
}

function itemOf({ reason, attempts, routingKey, timestamp, preview }: Summary): JQuery {
  const tries = attempts ? `${attempts} attempt${attempts === 1 ? '' : 's'}` : '';
  return $('<li>').append(
    $('<time>').text(isTime(timestamp) ? momentText(timestamp) : ''),
    $('<b>').text(reason || 'No reason was given'),
    $('<small>').text([routingKey, tries].filter(Boolean).join(' · ')),
    $('<samp>').text(preview).attr('title', preview),
  );
}
