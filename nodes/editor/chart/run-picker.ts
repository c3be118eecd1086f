/** A chart's runs as switches, under headings that say what sets them apart. */
import { splitLabel } from '../../../src/chart/labels';
import type { RunSummary } from '../../../src/chart/types';
import { colour, LIVE_COLOUR } from './theme';

/** Up to this many runs are overlaid before the user has chosen any. */
const FEW_RUNS = 6;
const LATEST_RUNS = 3;

export function runColour({ id }: RunSummary): string {
  return id ? colour(id - 1) : LIVE_COLOUR;
}

/**
 * Until the user chooses, all runs are shown if there are few. If there are many, the latest run is shown with the earlier
 * runs of the same name, or else the latest three are shown. Live data is shown when there are no runs.
 */
export function shownRuns(runs: RunSummary[], chosen: Record<number, boolean>): RunSummary[] {
  const named = runs.filter(({ name }) => name);
  const nameOf = (run: RunSummary): string => splitLabel(run.name).name;
  const sameName = named.filter((run) => nameOf(run) === nameOf(named[named.length - 1]));
  const ofMany = sameName.length > 1 ? sameName.slice(-FEW_RUNS) : named.slice(-LATEST_RUNS);
  const usual = !named.length ? runs : named.length <= FEW_RUNS ? named : ofMany;
  return runs.filter((run) => chosen[run.id] ?? usual.includes(run));
}

export class RunPicker {
  readonly element = $('<div class="headroom-runs">');
  private drawn = '';

  /** `choose` is given what the user has switched. */
  constructor(private readonly choose: (switched: Record<number, boolean>) => void) {}

  draw(runs: RunSummary[], shown: RunSummary[]): void {
    // A click would be lost if the switches were rebuilt under the pointer.
    const state = JSON.stringify(runs.map((run) => [run.id, run.name, run.unfinished, shown.includes(run)]));
    if (state === this.drawn) return;
    this.drawn = state;

    // A new run is at the end, and is brought into view.
    const hasNewRun = runs.length !== this.element.children('button').length;
    const scrolled = this.element.scrollTop() ?? 0;
    this.element.empty();
    if (runs.length === 1 && !runs[0].name && shown.length) return;

    const variantOf = (run: RunSummary): string => splitLabel(run.name).variant;
    for (const variant of new Set(runs.map(variantOf))) {
      if (variant) $('<h5>').text(variant).appendTo(this.element);
      const members = runs.filter((run) => variantOf(run) === variant);
      this.element.append(members.map((run) => this.switchFor(run, shown.includes(run), runs)));
    }
    this.element.scrollTop(hasNewRun ? this.element[0].scrollHeight : scrolled);
  }

  private switchFor(run: RunSummary, isOn: boolean, runs: RunSummary[]): JQuery {
    const name = splitLabel(run.name).name || 'live';
    return $('<button type="button">')
      .text(name)
      .attr({ 'aria-pressed': String(isOn), title: `${run.name || name}\nShift-click to show it alone` })
      .prepend($('<i>').css({ 'border-color': runColour(run), background: isOn ? runColour(run) : 'none' }))
      .append(run.unfinished ? $('<em>').text(' unfinished') : '')
      .on('click', ({ shiftKey }) =>
        this.choose(shiftKey ? Object.fromEntries(runs.map(({ id }) => [id, id === run.id])) : { [run.id]: !isOn }),
      );
  }
}
