/** One chart node's section of the sidebar: its runs, its panels and its table. */
import { columnsOf, rowsOf } from '../../../src/chart/rows';
import type { ChartIndex, Row, RunData } from '../../../src/chart/types';
import { cellText, downloadChartImage, downloadCsv, downloadTableImage } from './export';
import { layOut, type ShownRun } from './layout';
import { Plot } from './plot';
import { colour, currentTheme, type Theme } from './theme';

/** More runs than this are too many to overlay unasked, so only the latest three show. */
const FEW_RUNS = 6;

export class ChartView {
  readonly element = $(`<section class="headroom-chart">
    <header><h4></h4></header>
    <div class="headroom-runs"></div>
    <div class="headroom-body">
      <div class="headroom-plots"></div>
      <div class="headroom-scores" hidden><header><h4>Scores</h4></header><div><table></table></div></div>
    </div>
    <p class="headroom-hint">No data yet. Start the flow.</p>
  </section>`);
  private title = '';
  private runs = new Map<string, RunData & { revision: number }>();
  /** The runs that the user has switched on or off. */
  private readonly chosen = new Map<string, boolean>();
  private rows: Row[] = [];
  private tableRevision = 0;
  private plots: Plot[] = [];
  private zoomed?: [number, number];
  private drawn = '';

  constructor(private readonly url: string) {
    const [chart, table] = this.element.find('header').toArray();
    const button = (parent: HTMLElement, text: string, action: () => unknown): void => {
      $('<button type="button" class="red-ui-button red-ui-button-small">')
        .text(text)
        .on('click', () => void action())
        .appendTo(parent);
    };
    button(chart, 'CSV', () => this.plots.length && downloadCsv(this.title, rowsOf(this.shown())));
    button(
      chart,
      'PNG',
      () => this.plots.length && downloadChartImage(this.title, this.shown(), this.plots, this.theme()),
    );
    button(chart, 'Clear', () => $.ajax({ url, method: 'DELETE' }));
    button(table, 'CSV', () => downloadCsv(`${this.title} scores`, this.rows));
    button(table, 'PNG', () => downloadTableImage(`${this.title} scores`, this.rows, this.theme()));
  }

  /** Fetches what has changed, and draws it. */
  async update({ title, runs, tableRevision }: ChartIndex): Promise<void> {
    this.element
      .find('h4')
      .first()
      .text((this.title = title));
    const fetched = await Promise.all(
      runs.map(async ({ name, revision }) => {
        const held = this.runs.get(name);
        if (held?.revision === revision) return [held];
        const run = (await $.getJSON(`${this.url}/run`, { name })) as RunData | null;
        return run ? [{ ...run, revision }] : [];
      }),
    );
    this.runs = new Map(fetched.flat().map((run) => [run.name, run]));
    if (tableRevision !== this.tableRevision) {
      this.rows = (await $.getJSON(`${this.url}/table`)) as Row[];
      this.tableRevision = tableRevision;
      this.drawTable();
    }
    this.element.find('.headroom-hint').toggle(!this.runs.size && !this.rows.length);
    this.draw();
  }

  destroy(): void {
    this.plots.forEach((plot) => plot.destroy());
    this.element.remove();
  }

  private theme(): Theme {
    return currentTheme(this.element[0]);
  }

  private shown(): ShownRun[] {
    const { size } = this.runs;
    return [...this.runs.values()]
      .filter((run, index) => this.chosen.get(run.name) ?? (size <= FEW_RUNS || index >= size - 3))
      .map((run, index) => ({ ...run, colour: colour(index) }));
  }

  private draw(): void {
    const holder = this.element.find('.headroom-plots').toggle(this.runs.size > 0);
    const [width, theme, runs] = [Math.floor(holder.width() ?? 0), this.theme(), this.shown()];
    const revisions = [...this.runs.values()].map((run) => run.revision);
    const state = JSON.stringify([width, theme, revisions, [...this.chosen], this.zoomed]);
    if (state === this.drawn) return;
    this.drawn = state;
    this.drawRuns(runs);

    const panels = layOut(runs).filter((panel) => panel.strokes.length);
    for (const plot of this.plots.splice(panels.length)) {
      plot.destroy();
      plot.element.remove();
    }
    const ends = panels.flatMap(({ strokes }) => strokes.flatMap(({ data: [times] }) => [times[0], times.at(-1)!]));
    const span = this.zoomed ?? [Math.min(...ends), Math.max(...ends, Math.min(...ends) + 0.01)];
    panels.forEach((panel, index) => {
      if (!this.plots[index]) {
        this.plots[index] = new Plot((zoomed) => {
          this.zoomed = zoomed;
          this.draw();
        });
        holder.append(this.plots[index].element);
      }
      const busy = panel.strokes.some(({ role }) => role === 'signal');
      this.plots[index].draw(panel, { width, height: busy ? 190 : 110, theme, span });
    });
  }

  private drawRuns(shown: ShownRun[]): void {
    const holder = this.element.find('.headroom-runs');
    const chips = [...this.runs.keys()].map((name) => [name, shown.find((run) => run.name === name)?.colour] as const);
    // Rebuilding them under the pointer would swallow a click.
    if (holder.data('chips') === JSON.stringify(chips)) return;
    holder.data('chips', JSON.stringify(chips)).empty();
    if (chips.length === 1 && !chips[0][0] && chips[0][1]) return;
    for (const [name, on] of chips) {
      $('<button type="button">')
        .text(name || 'unnamed')
        .attr('aria-pressed', String(!!on))
        .prepend($('<i>').css('background', on ?? 'none'))
        .on('click', () => {
          this.chosen.set(name, !on);
          this.draw();
        })
        .appendTo(holder);
    }
  }

  private drawTable(): void {
    const columns = columnsOf(this.rows);
    const cell = (value: Row[string]): JQuery =>
      $('<td>')
        .text(cellText(value))
        .toggleClass('headroom-figure', typeof value === 'number');
    this.element
      .find('.headroom-scores')
      .prop('hidden', !this.rows.length)
      .find('table')
      .empty()
      .append($('<tr>').append(columns.map((column) => $('<th>').text(column))))
      .append(this.rows.map((row) => $('<tr>').append(columns.map((column) => cell(row[column])))));
  }
}
