/** An alarm node's current alarms, with the operator's buttons, and its history. */
import type { AlarmOverview, AlarmRow } from '../../../src/messages/alarm';
import { momentText } from '../chart/clock';
import { ask, perform } from '../runtime';
import { NodeSection } from './node-section';
import { button } from './section';
import './alarms.css';

const SHOWN_EVENTS = 200;
const SHELVE_SECONDS = { '15 min': 900, '1 hour': 3600, '8 hours': 28_800, '1 day': 86_400, '1 week': 604_800 };

export class AlarmsSection extends NodeSection<AlarmOverview> {
  private readonly acknowledgeAll = button('Acknowledge all', () => this.act('acknowledge', {})).hide();
  private readonly historyButton = button('History', () => this.toggleHistory());
  private readonly shelveFor = $('<select>').append(
    Object.entries(SHELVE_SECONDS).map(([text, seconds]) => $('<option>').text(text).val(seconds)),
  );
  private readonly footer = $('<label class="headroom-shelve-for">').text('Shelve for ').append(this.shelveFor).hide();
  private showsHistory = false;

  constructor(id: string) {
    super(id, 'headroom-alarms', 1);
    this.shelveFor.val(SHELVE_SECONDS['1 hour']);
    this.header.append(this.acknowledgeAll, this.historyButton);
    this.element.append(this.footer);
  }

  protected async ask(): Promise<AlarmOverview & { showsHistory: boolean }> {
    const { showsHistory } = this;
    const overview = await ask<AlarmOverview>(this.id, 'alarms', { history: String(showsHistory ? SHOWN_EVENTS : 0) });
    return { ...overview, showsHistory };
  }

  protected draw({ count, rows, history }: AlarmOverview): void {
    this.acknowledgeAll.toggle(!this.showsHistory && rows.some(needsAcknowledging));
    this.footer.toggle(!this.showsHistory && count > 0);
    const items = this.showsHistory ? history.map(eventItem) : rows.map((row) => this.alarmItem(row));
    if (!items.length) return this.note(this.showsHistory ? 'There has been no alarm yet.' : 'There are no alarms.');
    if (!this.showsHistory && rows.length < count) this.note(`These are the first ${rows.length} of ${count} alarms.`);
    $('<ul class="headroom-list">').append(items).appendTo(this.body);
  }

  private alarmItem(row: AlarmRow): JQuery {
    const { topic, kind, state, since, text, until } = row;
    const shelve = (seconds: unknown): Promise<void> => this.act('shelve', { topic, kind, shelve: seconds });
    const buttons = $('<div class="headroom-alarm-buttons">');
    if (needsAcknowledging(row)) buttons.append(button('Acknowledge', () => this.act('acknowledge', { topic, kind })));
    if (state === 'shelved') buttons.append(button('Unshelve', () => shelve(0)));
    else buttons.append(button('Shelve', () => shelve(this.shelveFor.val())));
    if (kind === 'silent' && state === 'acknowledged') {
      const forget = button('Forget sensor', () => this.act('reset', { topic }));
      buttons.append(
        forget.attr(
          'title',
          'Use this for a sensor that you have removed. The node forgets what it has learned about the sensor.',
        ),
      );
    }
    const details = { cleared: 'cleared, not acknowledged', shelved: `shelved until ${momentText(until ?? since)}` };
    const stateText = state === 'cleared' || state === 'shelved' ? details[state] : state;
    return item(since, `${kind} · ${stateText}`, text).attr('data-state', state).append(buttons);
  }

  private async act(action: string, argument: object): Promise<void> {
    await perform(this.id, `${action}-alarm`, argument);
    await this.refresh();
  }

  private toggleHistory(): Promise<void> {
    this.showsHistory = !this.showsHistory;
    this.historyButton.text(this.showsHistory ? 'Current' : 'History');
    return this.refresh();
  }
}

function needsAcknowledging({ state }: AlarmRow): boolean {
  return state === 'unacknowledged' || state === 'cleared';
}

function eventItem({ time, kind, event, text }: AlarmOverview['history'][number]): JQuery {
  return item(time, `${kind} · ${event}`, text);
}

function item(time: number, heading: string, text: string): JQuery {
  return $('<li>').append($('<time>').text(momentText(time)), $('<b>').text(heading), $('<div>').text(text));
}
