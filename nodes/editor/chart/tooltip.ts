/** What is under the pointer: the time, the reasons of the marks near it, and each line's value. */
import type uPlot from 'uplot';
import { durationText, valueText } from '../../../src/chart/format';
import { isStepped } from '../../../src/chart/types';
import { momentText } from './clock';
import { isEdge, type Panel, type Stroke } from './layout';

/** Pixels from the pointer within which a mark counts, or the end of a line. */
const NEAR = 6;
const MAX_MARKS = 4;
const MAX_VALUES = 14;

/** It lies on the page itself, where a short sidebar cannot clip it. */
export class Tooltip {
  private readonly element = $('<div class="headroom-tooltip" role="tooltip">');

  update(plot: uPlot, panel: Panel, onClockTime: boolean): void {
    const { left = -1, idx } = plot.cursor;
    if (idx == null || left < 0) return this.hide();
    this.element.empty().appendTo('#red-ui-editor');
    this.fill(plot, panel, onClockTime, left, idx);

    // Below the plot, or above it where the window ends.
    const box = plot.root.getBoundingClientRect();
    const height = this.element.css('width', box.width).outerHeight() ?? 0;
    const top = box.bottom + height < innerHeight ? box.bottom : Math.max(0, box.top - height);
    const slack = box.width - (this.element.outerWidth() ?? 0);
    this.element.css({ top, left: box.left + (slack * left) / plot.over.clientWidth });
  }

  hide(): void {
    this.element.detach();
  }

  private fill(plot: uPlot, { strokes, marks }: Panel, onClockTime: boolean, left: number, idx: number): void {
    const pointer = plot.posToVal(left, 'x');
    const near = plot.posToVal(left + NEAR, 'x') - pointer;
    const distance = (at: number): number => Math.abs(at - pointer);
    const nearMarks = marks.filter(({ at }) => distance(at) <= near).sort((a, b) => distance(a.at) - distance(b.at));
    const at = nearMarks[0]?.at ?? plot.data[0][idx];
    $('<b>')
      .text(onClockTime ? momentText(at * 1000) : durationText(at))
      .appendTo(this.element);

    const alarms = marks.filter(({ alarm, at, until = Infinity }) => alarm && at <= pointer && pointer <= until);
    const told = [...new Set([...alarms, ...nearMarks])].slice(0, MAX_MARKS);
    for (const { run, text, colour } of told) this.addLine(colour, run, text);
    const values = strokes.flatMap((stroke, index) => {
      const value = isEdge(stroke.role) ? null : valueAt(stroke, at, near);
      if (value === null) return [];
      const edges = strokes.slice(index + 1, index + 3).filter(({ role }) => isEdge(role));
      const band = stroke.role === 'forecast' ? edges.flatMap((edge) => valueAt(edge, at, near) ?? []) : [];
      const text = `${stroke.label} ${valueText(value)}${band.length ? ` (${band.map(valueText).join(' to ')})` : ''}`;
      // Runs share their guides, which are listed once.
      return [{ colour: stroke.colour, run: stroke.role === 'guide' ? '' : stroke.run, text }];
    });
    const distinct = new Map(values.map((value) => [value.run + value.text, value]));
    for (const { colour, run, text } of [...distinct.values()].slice(0, MAX_VALUES)) this.addLine(colour, run, text);
  }

  private addLine(colour: string, run: string, text: string): void {
    $('<div>')
      .text(run ? `${run}: ${text}` : text)
      .prepend($('<i>').css('background', colour))
      .appendTo(this.element);
  }
}

/** A stepped line's value is the one that holds at that time, and another's is its nearest. */
function valueAt({ role, data: [times, values] }: Stroke, at: number, near: number): number | null {
  if (at < times[0] - near || at > times[times.length - 1] + near) return null;
  const before = Math.max(
    0,
    times.findLastIndex((time) => time <= at),
  );
  const isNextNearer = !isStepped(role) && values[before] !== null && times[before + 1] - at < at - times[before];
  return values[isNextNearer ? before + 1 : before];
}
