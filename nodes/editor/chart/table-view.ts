/** A chart's table. The names stay in place, and the other columns are shown a page at a time, so that none is cut off. */
import { tableCsv } from '../../../src/chart/csv';
import { splitLabel } from '../../../src/chart/labels';
import type { Row, TableLayout } from '../../../src/chart/types';
import { button } from '../sidebar/section';
import { downloadCsv } from './download';
import { downloadTableImage } from './image';
import type { Preferences } from './preferences';
import { bestRows, markOf, shownColumns, sortRows, tableText, textAt, type ScoreColumn } from './table-columns';

type Sorting = Preferences['sorting'];

/** In fewer pixels than this, each name stands above its figures. Table II needs the whole of the usual sidebar for them. */
const MIN_UNSTACKED_WIDTH = 420;

export class TableView {
  readonly element = $('<div class="headroom-scores" hidden><header><h4>Scores</h4></header><table></table></div>');
  /** It belongs above the plots, where it is in view even if the sidebar is too short for the table. */
  readonly winners = $('<div class="headroom-winners">');
  private readonly table = this.element.find('table');
  private readonly note = $('<p class="headroom-note">').appendTo(this.element);
  private readonly more = button('', () => this.turnPage());
  private rows: Row[] = [];
  private columns: ScoreColumn[] = [];
  private page = 0;
  private fittedTo = 0;

  constructor(
    title: () => string,
    private sorting: Sorting,
    private readonly onSorted: (sorting: Sorting) => void,
  ) {
    const sorted = (): Row[] => sortRows(this.rows, this.sorting);
    this.element.find('header').append(
      this.more,
      button('CSV', () => downloadCsv(`${title()} scores`, tableCsv(sorted()))),
      button('PNG', () => downloadTableImage(`${title()} scores`, tableText(sorted(), this.columns))),
    );
  }

  get isEmpty(): boolean {
    return !this.columns.length;
  }

  show(rows: Row[], layout: TableLayout): void {
    this.rows = rows;
    const best = bestRows(rows);
    this.note.text(layout.best && best.length ? `★ ${layout.best}` : '');
    this.columns = rows.some((row) => Object.keys(row).length) ? shownColumns(rows, layout) : [];
    const [name, ranking = name] = this.columns;
    const lines = best.map((row) => `★ ${textAt(row, name.key)}: ${ranking.title} ${textAt(row, ranking.key)}`);
    this.winners.empty().append(lines.map((line) => $('<div>').text(line)));
    this.draw();
  }

  /** Shows as many columns as there is room for, if the room has changed. */
  fit(): void {
    const room = this.element.width() ?? 0;
    if (this.isEmpty || room === this.fittedTo) return;
    this.fittedTo = room;

    const rows = [...this.table.removeClass('headroom-stacked').addClass('headroom-measuring').find('tr')];
    this.table.find('th, td').prop('hidden', false);
    const [nameWidth, ...widths] = [...rows[0].cells].map((cell) => cell.getBoundingClientRect().width);
    this.table.removeClass('headroom-measuring');

    const isStacked = room < MIN_UNSTACKED_WIDTH && widths.reduce((sum, width) => sum + width, nameWidth) > room;
    const pages = paginate(widths, isStacked ? room : room - nameWidth);
    const count = (pages.at(-1) ?? 0) + 1;
    this.page %= count;
    for (const { cells } of rows) pages.forEach((page, index) => (cells[index + 1].hidden = page !== this.page));
    this.table.toggleClass('headroom-stacked', isStacked);
    this.table[0].style.setProperty('--columns', String(pages.filter((page) => page === this.page).length));
    this.more.text(`Columns ${this.page + 1}/${count} ›`).toggle(count > 1);
  }

  private turnPage(): void {
    this.page++;
    this.draw();
  }

  /** A column's clicks sort it upwards, then downwards, then not at all. */
  private sortBy(key: string): void {
    const current = this.sorting?.key === key ? this.sorting : undefined;
    this.sorting = current?.descending ? undefined : { key, descending: !!current };
    this.onSorted(this.sorting);
    this.draw();
  }

  private draw(): void {
    this.element.prop('hidden', this.isEmpty);
    this.table.empty().append($('<tr>').append(this.columns.map((column) => this.headingOf(column))));
    if (!this.isEmpty) this.table.append(sortRows(this.rows, this.sorting).map((row) => this.rowOf(row)));
    this.fittedTo = 0;
    this.fit();
  }

  private headingOf({ key, title, unit, paper }: ScoreColumn): JQuery {
    const order = this.sorting?.key !== key ? 'none' : this.sorting.descending ? 'descending' : 'ascending';
    const sort = $('<button type="button" title="Sort">').text(title);
    return $('<th>')
      .attr('aria-sort', order)
      .append(sort, unit && $('<small>').text(unit), paper ? $('<small class="headroom-paper">').text('paper') : '')
      .on('click', () => this.sortBy(key));
  }

  private rowOf(row: Row): JQuery {
    const [first, ...others] = this.columns;
    const { name, variant } = splitLabel(textAt(row, first.key));
    const mark = markOf(row);
    // A number stays on one line with its unit.
    const settings = variant.replace(/(?<=\d) /g, '\u00a0');
    const label = $('<td>')
      .text(mark ? `${name} ` : name)
      .append(mark && $('<em>').text(mark === 'best' ? '★ best' : mark), settings && $('<small>').text(settings));

    const cells = others.map(({ key, paper }) =>
      $('<td>')
        .text(textAt(row, key))
        .toggleClass('headroom-figure', typeof row[key] !== 'string')
        .append(paper ? $('<small class="headroom-paper">').text(textAt(row, paper)) : ''),
    );
    return $('<tr>')
      .addClass(mark && `headroom-${mark}`)
      .append(label, cells);
  }
}

/** The page of each column, counted from 0. */
function paginate(widths: number[], room: number): number[] {
  let [page, used] = [0, 0];
  return widths.map((width) => {
    if (used > 0 && used + width > room) [page, used] = [page + 1, 0];
    used += width;
    return page;
  });
}
