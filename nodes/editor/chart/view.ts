/** One chart node's section of the sidebar: its runs, its panels and its table. */
import { chartCsv, isReduced } from '../../../src/chart/csv';
import type { ChartIndex, Row, RunData, RunSummary } from '../../../src/chart/types';
import { request } from '../runtime';
import { button, confirmingButton, Section } from '../sidebar/section';
import './chart.css';
import { momentText } from './clock';
import { downloadCsv } from './download';
import { downloadChartImage } from './image';
import { isOnClockTime, layOut, type Panel, type ShownRun, type Span } from './layout';
import { Plot } from './plot';
import { loadPreferences, savePreferences, type Preferences } from './preferences';
import { runColour, RunPicker, shownRuns } from './run-picker';
import { SeriesPicker, shownTopics, topicsOf } from './series-picker';
import { liveSpan, wholeSpan, WINDOWS, type WindowName } from './span';
import { TableView } from './table-view';
import { currentTheme } from './theme';

const PANEL_HEIGHTS = { first: 170, other: 115, series: 135 };

export class ChartView extends Section {
  private readonly url: string;
  private readonly preferences: Preferences;
  private readonly picker = new RunPicker((switched) => this.choose(switched));
  private readonly legend = new SeriesPicker((switched) => this.chooseSeries(switched));
  private readonly table: TableView;
  private readonly holder = $('<div class="headroom-plots">');
  private readonly note = $('<p class="headroom-note">');
  private readonly windowChoice = $('<select aria-label="Time shown">');
  private readonly zoomOut = button('Zoom out', () => this.zoom());
  private readonly plots: Plot[] = [];
  /** By id, the data of the runs that are shown. */
  private fetched = new Map<number, RunData & { version: string }>();
  private index: ChartIndex | undefined;
  private tableRevision = 0;
  private zoomed: Span | undefined;
  private drawn: { state: string; runs: ShownRun[]; panels: Panel[]; span: Span } | undefined;

  constructor(private readonly id: string) {
    super('headroom-chart');
    this.url = `charts/${encodeURIComponent(id)}`;
    this.preferences = loadPreferences(id);
    this.table = new TableView(
      () => this.title,
      this.preferences.sorting,
      (sorting) => this.prefer({ sorting }),
    );
    this.windowChoice
      .append(Object.keys(WINDOWS).map((name) => new Option(name)))
      .val(this.preferences.window)
      .on('change', () => {
        this.prefer({ window: this.windowChoice.val() as WindowName });
        this.zoom();
      });
    this.header.append(
      this.zoomOut.hide(),
      this.windowChoice.hide(),
      button('CSV', () => this.exportCsv()),
      button('PNG', () => this.exportImage()),
      confirmingButton('Clear', () => request(this.url, {}, 'DELETE')),
    );
    const charts = $('<div>').append(this.picker.element, this.legend.element, this.holder, this.note);
    this.element.append(this.table.winners, $('<div class="headroom-body">').append(charts, this.table.element));
  }

  /** Fetches what has changed, and draws it. */
  async update(index: ChartIndex): Promise<void> {
    this.title = index.title;
    if (index.clearings !== this.preferences.clearings) {
      this.prefer({ clearings: index.clearings, chosen: {}, topics: [] });
      this.zoomed = undefined;
    }
    // A zoom into the earlier runs would hide one that has just begun.
    if (index.runs.at(-1)?.id !== this.index?.runs.at(-1)?.id) this.zoomed = undefined;
    this.index = index;

    if (index.tableRevision !== this.tableRevision) {
      this.table.show(await request<Row[]>(`${this.url}/table`), index.tableLayout);
      this.tableRevision = index.tableRevision;
    }
    await this.fetchShown();
    this.draw();
  }

  override destroy(): void {
    this.plots.forEach((plot) => plot.destroy());
    super.destroy();
  }

  private prefer(changes: Partial<Preferences>): void {
    savePreferences(this.id, Object.assign(this.preferences, changes));
  }

  private shown(): RunSummary[] {
    return shownRuns(this.index?.runs ?? [], this.preferences.chosen);
  }

  private choose(switched: Record<number, boolean>): void {
    this.prefer({ chosen: { ...this.preferences.chosen, ...switched } });
    this.draw();
  }

  private chooseSeries(switched?: [string, boolean][]): void {
    this.prefer({ topics: switched ? [...new Map([...this.preferences.topics, ...switched])] : [] });
    this.draw();
  }

  private shownTopics(): Set<string> {
    return shownTopics(topicsOf(this.shown()), new Map(this.preferences.topics));
  }

  private zoom(span?: Span): void {
    this.zoomed = span;
    this.draw();
  }

  private fetchRun(query: Record<string, string>): Promise<RunData | null> {
    return request<RunData | null>(`${this.url}/run?${new URLSearchParams(query)}`);
  }

  private async fetchShown(): Promise<void> {
    const shown = this.shownTopics();
    const fetching = this.shown().map(async ({ id, name, revision, topics }) => {
      const positions = topics.flatMap(({ topic }, position) => (shown.has(topic) ? [position] : [])).join();
      const [held, version] = [this.fetched.get(id), `${revision} ${positions}`];
      if (held?.version === version) return [[id, held] as const];
      const run = await this.fetchRun({ name, topics: positions });
      return run ? [[id, { ...run, version }] as const] : [];
    });
    this.fetched = new Map((await Promise.all(fetching)).flat());
  }

  private draw(): void {
    const { runs: all = [], silent = false } = this.index ?? {};
    const shown = this.shown();
    const topics = this.shownTopics();
    this.picker.draw(all, shown);
    this.legend.draw(topicsOf(shown), topics);
    this.holder.parent().toggle(all.length > 0 || this.table.isEmpty);
    this.table.fit();

    const runs = shown.flatMap((run) => {
      const data = this.fetched.get(run.id);
      return data ? [{ ...data, name: run.name, colour: runColour(run) }] : [];
    });
    const [width, theme] = [Math.floor(this.holder.width() ?? 0), currentTheme(this.element[0])];
    const versions = runs.map(({ name, version, colour }) => [name, version, colour, ...topics]);
    const state = JSON.stringify([width, theme, versions, all.length, silent, this.zoomed, this.preferences.window]);
    if (state === this.drawn?.state) return;

    const panels = layOut(runs).filter(({ topic }) => topic === undefined || topics.has(topic));
    const onClockTime = isOnClockTime(runs);
    const span = this.spanOf(runs, panels);
    this.drawn = { state, runs, panels, span };
    this.zoomOut.toggle(!!this.zoomed);
    this.windowChoice.toggle(onClockTime && !this.zoomed);
    this.note.text(noteFor(all, runs, span, silent));

    for (const plot of this.plots.splice(panels.length)) plot.destroy();
    panels.forEach((panel, index) => {
      if (!this.plots[index]) this.holder.append((this.plots[index] = new Plot((zoomed) => this.zoom(zoomed))).element);
      const kind = panel.topic !== undefined && panels.length > 1 ? 'series' : index ? 'other' : 'first';
      const height = PANEL_HEIGHTS[kind] + (onClockTime ? 10 : 0);
      this.plots[index].draw(panel, { width, height, theme, span, onClockTime });
    });
  }

  /** A zoom that holds none of the data any more is given up. */
  private spanOf(runs: ShownRun[], panels: Panel[]): Span {
    const [first, last] = wholeSpan(panels);
    if (this.zoomed && (this.zoomed[1] < first || this.zoomed[0] > last)) this.zoomed = undefined;
    return this.zoomed ?? (isOnClockTime(runs) ? liveSpan(panels, runs[0], this.preferences.window) : [first, last]);
  }

  /** It has every series of the runs that are shown. */
  private async exportCsv(): Promise<void> {
    const fetched = await Promise.all(this.shown().map(({ name }) => this.fetchRun({ name })));
    const runs = fetched.filter((run) => run !== null);
    if (runs.length) downloadCsv(runs.some(isReduced) ? `${this.title} (reduced)` : this.title, chartCsv(runs));
  }

  private async exportImage(): Promise<void> {
    const { drawn } = this;
    if (drawn?.panels.length) await downloadChartImage(this.title, drawn.runs, drawn.panels, drawn.span);
  }
}

function noteFor(all: RunSummary[], runs: ShownRun[], [from]: Span, silent: boolean): string {
  if (!all.length) return 'No data yet. Start the flow.';
  const onClockTime = isOnClockTime(runs);
  const showsReduced = runs.some(({ series }) =>
    series.some(({ reducedUntil }) => reducedUntil !== undefined && (!onClockTime || reducedUntil / 1000 > from)),
  );
  const notes = [
    onClockTime && silent && `No samples since ${momentText(runs[0].latest)}.`,
    showsReduced && 'Long lines keep only their lowest and highest points, here and in exports.',
  ];
  return notes.filter(Boolean).join(' ');
}
