/** An allocator's decision history, newest first. */
import { decisionsCsv } from '../../../src/chart/csv';
import { cellText } from '../../../src/chart/format';
import type { DecisionPage, DecisionRecord } from '../../../src/chart/types';
import { momentText } from '../chart/clock';
import { downloadCsv } from '../chart/download';
import { ask, perform } from '../runtime';
import { NodeSection } from './node-section';
import { button, confirmingButton } from './section';

const FIRST_SHOWN = 5;
const MORE_SHOWN = 50;

export class DecisionsSection extends NodeSection<DecisionPage> {
  private limit = FIRST_SHOWN;

  constructor(id: string) {
    super(id, 'headroom-decisions', 1);
    this.header.append(
      button('CSV', async () => {
        const { decisions } = await ask<DecisionPage>(id, 'decisions');
        if (decisions.length) downloadCsv(this.title, decisionsCsv(decisions.reverse()));
      }),
      confirmingButton('Clear', () => perform(id, 'clear-decisions').then(() => this.refresh())),
    );
  }

  protected ask(): Promise<DecisionPage> {
    return ask(this.id, 'decisions', { limit: String(this.limit) });
  }

  protected draw({ count, decisions }: DecisionPage): void {
    if (!count) return this.note('The count has not been changed yet.');
    $('<ul class="headroom-list">').append(decisions.map(itemOf)).appendTo(this.body);
    if (count === decisions.length) return;

    const showMore = (): Promise<void> => {
      this.limit += MORE_SHOWN;
      return this.refresh();
    };
    this.body.append(button(`Earlier (${count - decisions.length})`, showMore));
  }
}

function itemOf({ time, from, to, reason, readings, run, dryRun }: DecisionRecord): JQuery {
  const figures = Object.entries(readings).map(([name, value]) => `${name} ${cellText(value)}`);
  return $('<li>').append(
    $('<time>').text(momentText(time)),
    $('<b>').text(`${from} → ${to}${dryRun ? ', dry run' : ''} `),
    $('<span>').text(reason),
    $('<small>').text([run, figures.join(', ')].filter(Boolean).join(' · ')),
  );
}
