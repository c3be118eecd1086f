/** One panel, drawn by uPlot. */
import uPlot from 'uplot';
import 'uplot/dist/uPlot.min.css';
import { brief } from '../../../src/values';
import { DASHES, isEdge, legendOf, type Panel } from './layout';
import { FONT, type Theme } from './theme';

/** Seconds between ticks that read well as times. */
const TICKS = [0.01, 0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200].concat(
  [1, 2, 7, 30, 90, 365].map((days) => days * 86_400),
);

export interface Frame {
  width: number;
  height: number;
  theme: Theme;
  /** The seconds that all panels of the chart show. */
  span: [number, number];
}

/** uPlot's mode in which a break lasts until the line's next point, over the times that only other lines have. */
const EXPAND_GAPS = 2;

export class Plot {
  readonly element = $('<div class="headroom-plot">');
  private readonly legend = $('<div class="headroom-legend">').appendTo(this.element);
  private plot?: uPlot;
  private shape = '';
  panel!: Panel;

  /** `zoom` is told of a span dragged out, or of none on a double click. */
  constructor(private readonly zoom: (span?: [number, number]) => void) {
    this.element.on('dblclick', () => zoom());
  }

  get canvas(): HTMLCanvasElement {
    return this.plot!.ctx.canvas;
  }

  draw(panel: Panel, frame: Frame): void {
    this.panel = panel;
    const data = uPlot.join(
      panel.strokes.map((stroke) => stroke.data),
      panel.strokes.map(() => [EXPAND_GAPS, EXPAND_GAPS]),
    );
    const looks = panel.strokes.map(({ label, role, colour }) => [label, role, colour]);
    const shape = JSON.stringify([panel.title, looks, frame.width, frame.height, frame.theme]);
    if (!this.plot || shape !== this.shape) {
      this.destroy();
      this.shape = shape;
      this.plot = new uPlot(this.options(frame), data, this.element[0]);
      this.drawLegend(frame.theme);
    }
    this.plot.setData(data, false);
    this.plot.setScale('x', { min: frame.span[0], max: frame.span[1] });
  }

  destroy(): void {
    this.plot?.destroy();
  }

  private options({ width, height, theme }: Frame): uPlot.Options {
    const { strokes } = this.panel;
    const axis = { stroke: theme.text, font: FONT, grid: { stroke: theme.grid, width: 1 }, ticks: { show: false } };
    const counts = strokes.every(({ role }) => role === 'count' || role === 'guide') && strokes.every(isWhole);
    return {
      width,
      height,
      padding: [8, 14, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { setScale: false } },
      scales: { x: { time: false }, y: counts ? { range: (_, min, max) => [Math.min(0, min), max + 1] } : {} },
      axes: [
        {
          ...axis,
          size: 24,
          space: 60,
          incrs: TICKS,
          values: (_, ticks, _axis, _space, step) => ticks.map((at) => elapsed(at, step)),
        },
        {
          ...axis,
          size: 50,
          space: 24,
          values: (_, ticks) => ticks.map((at) => (counts && at % 1 ? '' : compact(at))),
        },
      ],
      series: [
        {},
        ...strokes.map(({ role, colour }) => ({
          stroke: isEdge(role) ? 'transparent' : colour,
          width: role === 'guide' || role === 'smoothed' ? 1.2 : 1.7,
          dash: DASHES[role],
          points: { show: false },
          ...(role === 'count' || role === 'guide' ? { paths: uPlot.paths.stepped!({ align: 1 }) } : {}),
        })),
      ],
      bands: strokes.flatMap(({ role, colour }, index): uPlot.Band[] =>
        role === 'upper' ? [{ series: [index + 1, index], fill: `${colour}2b` }] : [],
      ),
      hooks: {
        setSelect: [(plot) => this.select(plot)],
        setCursor: [(plot) => this.showValues(plot)],
      },
    };
  }

  private select(plot: uPlot): void {
    const { left, width } = plot.select;
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    if (width > 4) this.zoom([plot.posToVal(left, 'x'), plot.posToVal(left + width, 'x')]);
  }

  private drawLegend(theme: Theme): void {
    this.legend.empty().append($('<b>').text(this.panel.title));
    for (const { label, role, colour } of legendOf(this.panel, theme.text)) {
      const style = role === 'guide' ? 'dotted' : role === 'forecast' ? 'dashed' : 'solid';
      $('<span>')
        .text(label)
        .prepend($('<i>').css('border-top', `2px ${style} ${colour}`))
        .appendTo(this.legend);
    }
  }

  /** The values under the pointer, as the plot's tooltip. */
  private showValues({ cursor, data, over }: uPlot): void {
    const at = cursor.idx;
    if (at == null) return;
    const lines = this.panel.strokes.flatMap(({ label }, index) => {
      const value = data[index + 1][at];
      return value == null ? [] : [`${label}: ${brief(value)}`];
    });
    over.title = [`${brief(data[0][at])} s`, ...lines].join('\n');
  }
}

function isWhole({ data }: Panel['strokes'][number]): boolean {
  return data[1].every((value) => value === null || Number.isInteger(value));
}

function elapsed(seconds: number, step: number): string {
  const [unit, size] =
    step >= 86_400 ? ['d', 86_400] : step >= 3600 ? ['h', 3600] : step >= 300 ? ['min', 60] : ['s', 1];
  return `${Number((seconds / size).toFixed(2))} ${unit}`;
}

function compact(value: number): string {
  return value.toLocaleString('en', { notation: 'compact', maximumSignificantDigits: 5 });
}
