/** Draws a trace's first rows, with buttons that choose among its columns and series, and the load that it plays. */
import type { Preview } from '../../../src/lab/trace/preview-types';
import { brief, briefSeconds } from '../../../src/values';

type Choose = (setting: 'timeColumn' | 'column' | 'series', value: string) => void;
type Played = NonNullable<Preview['played']>;

export function drawPreview(preview: Preview, settings: Record<string, unknown>, choose: Choose): JQuery[] {
  const { columns, series, problem, played } = preview;
  const option = (setting: Parameters<Choose>[0], value: string, label: string, chosen: unknown): JQuery =>
    $('<button type="button" class="red-ui-button red-ui-button-small">')
      .text(label)
      .attr({ 'aria-pressed': String(value === chosen), 'aria-label': `${label}: ${value}` })
      .on('click', () => choose(setting, value === settings[setting] ? '' : value));

  const table = $('<table>').append(
    row(
      'th',
      columns.map(({ name }) => name),
    ),
    row(
      'td',
      columns.map(({ name }) => [
        option('timeColumn', name, 'time', played?.timeColumn ?? settings.timeColumn),
        option('column', name, 'load', played?.column ?? settings.column),
      ]),
    ),
    (columns[0]?.cells ?? []).map((_, index) =>
      row(
        'td',
        columns.map(({ cells }) => cells[index]),
      ),
    ),
  );
  const choices = [...series.map((name) => [name, name]), ['*', 'all rows']];
  const seriesChoice = $('<p>')
    .text('Press a series to play it: ')
    .append(choices.map(([value, label]) => option('series', value, label, settings.series)));

  return [
    ...(problem ? [drawProblem(problem)] : []),
    ...(played ? drawPlayed(played) : []),
    ...(series.length ? [seriesChoice] : []),
    ...(columns.length > 1 ? [$('<p>').text('Press "time" or "load" under a column to choose it.')] : []),
    $('<div class="headroom-trace-rows">').append(table),
  ];
}

export function drawProblem(problem: string): JQuery {
  return $('<p class="headroom-trace-problem" role="alert">').text(problem);
}

function drawPlayed({ values, gaps, seconds, peak, outline }: Played): JQuery[] {
  const held = gaps ? ` The last value holds over ${gaps === 1 ? 'a gap' : `${gaps} gaps`}.` : '';
  const summary = `Plays ${values} value${values === 1 ? '' : 's'} in ${briefSeconds(seconds)}, up to ${brief(peak)} clients.`;
  const steps = outline.map((level) => `V${1 - level / (peak || 1)}h1`).join('');
  const figure = `<svg viewBox="0 0 ${outline.length} 1" preserveAspectRatio="none"><path d="M0 1${steps}V1z"/></svg>`;
  return [$('<p>').text(summary + held), $(figure)];
}

function row(tag: 'th' | 'td', cells: (string | JQuery[])[]): JQuery {
  const cellOf = (content: string | JQuery[]): JQuery =>
    typeof content === 'string' ? $(`<${tag}>`).text(content) : $(`<${tag}>`).append(content);
  return $('<tr>').append(cells.map(cellOf));
}
