/** One panel, drawn by uPlot. */
import uPlot from 'uplot';
import 'uplot/dist/uPlot.min.css';
import { isActiveAlarm, isStepped } from '../../../src/chart/types';
import { holdsCounts, timeAxis, valueAxis, valueRange } from './axes';
import { DASHES, isEdge, legendOf, type Panel, type Span, type Stroke } from './layout';
import { ALARM_COLOUR, type Theme } from './theme';
import { Tooltip } from './tooltip';

export interface Frame {
  width: number;
  height: number;
  theme: Theme;
  /** All panels of a chart show the same. */
  span: Span;
  onClockTime: boolean;
}

/** uPlot's mode in which a break lasts until the line's next point, over the times that only other lines have. */
const EXPAND_GAPS = 2;
/** Pixels from the middle of a mark to its edge. */
const MARK_RADIUS = 4;
/** Pixels by which the last label of the time axis may reach past the plot. */
const LABEL_OVERHANG = 26;
/** In hexadecimal, as the last two digits of a colour. */
const ALARM_OPACITY = '26';
/** A shorter drag, in pixels, is a click. */
const MIN_DRAG = 4;

export class Plot {
  readonly element = $('<div class="headroom-plot">');
  private readonly legend = $('<div class="headroom-legend">').appendTo(this.element);
  private readonly tooltip = new Tooltip();
  private plot?: uPlot;
  private shape = '';
  private panel!: Panel;

  /** `zoom` is told of a span dragged out, or of none on a double click. */
  constructor(private readonly zoom: (span?: Span) => void = () => {}) {
    this.element.on('dblclick', () => zoom());
  }

  /** It holds the drawing from the next microtask on. */
  get canvas(): HTMLCanvasElement {
    return this.plot!.ctx.canvas;
  }

  draw(panel: Panel, { span, ...frame }: Frame): void {
    this.panel = panel;
    const data = uPlot.join(
      panel.strokes.map((stroke) => stroke.data),
      panel.strokes.map(() => [EXPAND_GAPS, EXPAND_GAPS]),
    );
    const looks = panel.strokes.map(({ label, role, colour, faded }) => [label, role, colour, faded]);
    const shape = JSON.stringify([panel.title, activeAlarmsOf(panel), looks, holdsCounts(panel), frame]);
    if (!this.plot || shape !== this.shape) {
      this.plot?.destroy();
      this.shape = shape;
      this.plot = new uPlot(this.options(frame), data, this.element[0]);
      this.drawLegend(frame.theme);
    }
    this.plot.setData(data, false);
    this.plot.setScale('x', { min: span[0], max: span[1] });
  }

  destroy(): void {
    this.plot?.destroy();
    this.element.remove();
  }

  private options({ width, height, theme, onClockTime }: Omit<Frame, 'span'>): uPlot.Options {
    const { strokes } = this.panel;
    return {
      width,
      height,
      padding: [(2 * MARK_RADIUS + 2) * theme.scale, LABEL_OVERHANG * theme.scale, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { setScale: false } },
      scales: { x: { time: onClockTime }, y: { range: (_, min, max) => valueRange(this.panel, min, max) } },
      axes: [timeAxis(theme, onClockTime), valueAxis(theme, this.panel)],
      series: [{}, ...strokes.map((stroke) => seriesOf(stroke, theme))],
      bands: strokes.flatMap(({ role, colour, faded }, index): uPlot.Band[] =>
        role === 'upper' && strokes[index - 1]?.role === 'lower'
          ? [{ series: [index + 1, index], fill: colour + (faded ? '1a' : '38') }]
          : [],
      ),
      hooks: {
        drawAxes: [(plot) => this.shadeAlarms(plot)],
        draw: [(plot) => this.drawMarks(plot, theme)],
        destroy: [() => this.tooltip.hide()],
        setSelect: [(plot) => this.select(plot)],
        setCursor: [(plot) => this.tooltip.update(plot, this.panel, onClockTime)],
      },
    };
  }

  /** Behind the lines. An alarm that is still active reaches to the end of the plot. */
  private shadeAlarms(plot: uPlot): void {
    const { ctx, bbox, scales } = plot;
    const [min, max] = [scales.x.min!, scales.x.max!];
    ctx.save();
    for (const { alarm, at, until = max, colour } of this.panel.marks) {
      if (!alarm || at > max || until < min) continue;
      const [left, right] = [Math.max(min, at), Math.min(max, until)].map((time) => plot.valToPos(time, 'x', true));
      ctx.fillStyle = colour + ALARM_OPACITY;
      ctx.fillRect(left, bbox.top, Math.max(2, right - left), bbox.height);
    }
    ctx.restore();
  }

  /** Above the plot: a triangle that points the way the count went, a dot for an unusual value, or a square for an alarm. */
  private drawMarks(plot: uPlot, theme: Theme): void {
    const { ctx, bbox, scales } = plot;
    const radius = MARK_RADIUS * theme.scale * uPlot.pxRatio;
    const y = bbox.top - radius - 1;
    ctx.save();
    for (const { at, kind, colour } of this.panel.marks) {
      if (at < scales.x.min! || at > scales.x.max!) continue;
      const x = plot.valToPos(at, 'x', true);
      const tip = kind === 'up' ? -radius : radius;
      ctx.fillStyle = colour;
      ctx.beginPath();
      if (kind === 'unusual') ctx.arc(x, y, 0.8 * radius, 0, 2 * Math.PI);
      else if (kind === 'alarm') ctx.rect(x - radius, y - radius, 2 * radius, 2 * radius);
      else {
        ctx.moveTo(x, y + tip);
        ctx.lineTo(x - radius, y - tip);
        ctx.lineTo(x + radius, y - tip);
      }
      ctx.fill();
    }
    ctx.restore();
  }

  private select(plot: uPlot): void {
    const { left, width } = plot.select;
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    if (width > MIN_DRAG) this.zoom([plot.posToVal(left, 'x'), plot.posToVal(left + width, 'x')]);
  }

  private drawLegend(theme: Theme): void {
    this.legend.empty().append($('<b>').text(this.panel.title));
    for (const { label, role, colour } of legendOf(this.panel, theme.text)) {
      const style = role === 'forecast' ? 'dashed' : DASHES[role] ? 'dotted' : 'solid';
      $('<span>')
        .text(label)
        .prepend($('<i>').css('border-top', `2px ${style} ${colour}`))
        .appendTo(this.legend);
    }
    for (const kind of activeAlarmsOf(this.panel)) {
      $('<strong>').text(`${kind} alarm`).css('color', ALARM_COLOUR).appendTo(this.legend);
    }
  }
}

function activeAlarmsOf({ marks }: Panel): string[] {
  return [...new Set(marks.filter(isActiveAlarm).map(({ alarm }) => alarm!))];
}

function seriesOf({ role, colour, faded }: Stroke, { scale }: Theme): uPlot.Series {
  const isThin = faded || role === 'guide' || role === 'smoothed';
  const dots = { show: false, filter: lonePoints, size: 6 * scale, fill: colour, stroke: colour };
  return {
    stroke: isEdge(role) ? 'transparent' : colour + (faded ? '99' : ''),
    width: (isThin ? 1.1 : 1.7) * scale,
    dash: DASHES[role]?.map((length) => length * scale * uPlot.pxRatio),
    points: isEdge(role) || faded || role === 'guide' ? { show: false } : dots,
    ...(isStepped(role) && { paths: uPlot.paths.stepped!({ align: 1 }) }),
  };
}

/** The indexes of the points that have no neighbour to be joined to, and would otherwise not show. */
function lonePoints(plot: uPlot, series: number): number[] | null {
  const values = plot.data[series];
  const own = [...values.keys()].filter((index) => values[index] !== undefined);
  const lone = own.filter(
    (index, at) => values[index] !== null && (values[own[at - 1]] ?? values[own[at + 1]]) == null,
  );
  return lone.length ? lone : null;
}
